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

func TestNamesThatAlreadyDifferOnlyInCaseStillLoad(t *testing.T) {
	existing := []string{"Laptop", "laptop"}
	for csv, loads := range map[string]bool{
		"name\nLaptop\nlaptop\nwiki": true, "name\nLaptop": true, "name\nlaptop": true, "name\nLaptop\nLAPTOP": false,
	} {
		specs, err := ParseInventory([]byte(csv))
		if err != nil {
			t.Fatal(err)
		}
		if err := checkCase(specs, existing); (err == nil) != loads {
			t.Errorf("%q: %v", csv, err)
		}
	}
}
