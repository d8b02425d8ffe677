package text

import (
	"fmt"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Count gives "1 call" or "1,204 calls".
func Count(n any, noun string) string {
	number := message.NewPrinter(language.English).Sprint(n)
	if number == "1" {
		return "1 " + noun
	}
	return number + " " + noun + "s"
}

// Words turns a code into a phrase: AWAITING_HUMAN gives "Awaiting human".
func Words(code any) string {
	s := strings.ReplaceAll(fmt.Sprint(code), "_", " ")
	if s == "" {
		return ""
	}
	return strings.Replace(s[:1]+strings.ToLower(s[1:]), "Totp", "TOTP", 1)
}
