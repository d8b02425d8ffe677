package plant

import (
	"strings"
	"testing"
)

func TestEveryLineEndingGivesTheSameInventory(t *testing.T) {
	for _, end := range []string{"\n", "\r\n", "\r"} {
		specs, err := ParseInventory([]byte(strings.ReplaceAll("name;theme\na;cloud\nb;hr\n", "\n", end)))
		if err != nil || len(specs) != 2 || specs[1].Name != "b" || specs[1].Theme != "hr" {
			t.Errorf("%q: %+v, %v", end, specs, err)
		}
	}
}
