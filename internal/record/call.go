package record

import (
	"strings"

	"github.com/dungeonq/dungeonq/internal/canon"
)

// A Call is the logged part of one request that bore a decoy's token. Its
// arguments stand apart, behind a salted digest, so that they can be withheld
// or dropped. The fields are in key order: its plain encoding is canonical.
type Call struct {
	ArgumentsDigest string `json:"argumentsDigest"`
	At              int64  `json:"at"`
	Client          string `json:"client"`
	Decoy           string `json:"decoy"`
	Incident        string `json:"incident"` // empty if it was no use of a tool
	Outcome         string `json:"outcome"`  // OK, or the refusal's code
	Peer            string `json:"peer"`     // the TCP peer, whatever the headers say
	Revision        int    `json:"revision"` // of the world that the reply showed
	Source          string `json:"source"`
	Tool            string `json:"tool"`
	Via             string `json:"via"`
}

// OK is the outcome of a call that was not refused.
const OK = "OK"

// saltLength is that of crypto/rand.Text: 130 bits.
const saltLength = 26

// ArgumentsDigest hides arguments, even guessable ones, from anyone without the salt.
func ArgumentsDigest(salt, arguments string) string { return canon.Sum([]byte(salt + arguments)) }

// SplitArguments parts a salt from the arguments that follow it.
func SplitArguments(private string) (salt, arguments string) {
	n := min(saltLength, len(private))
	return private[:n], private[n:]
}

// HoldsArguments reports whether private is the salt and arguments of the call with this canonical body.
func HoldsArguments(body, private string) bool {
	return strings.HasPrefix(body, `{"argumentsDigest":"`+ArgumentsDigest(SplitArguments(private))+`"`)
}
