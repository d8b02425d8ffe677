// Command dungeonq runs decoys, governs the response to them, and proves the result.
package main

import (
	"os"

	"github.com/dungeonq/dungeonq/internal/cli"
)

func main() { os.Exit(cli.Main()) }
