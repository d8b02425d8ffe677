package test

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/dungeonq/dungeonq/internal/base/testkit"
	"github.com/dungeonq/dungeonq/internal/detect/plant"
)

func (s *instance) loadInventory(t *testing.T, csv string) testkit.Result {
	t.Helper()
	return s.cli("decoy", "add", "--json", "--csv", file(t, "inventory.csv", csv))
}

// namesAndHosts sums up what a successful load printed, as "name@host name@host".
func namesAndHosts(t *testing.T, r testkit.Result) string {
	t.Helper()
	var all []string
	for line := range strings.Lines(r.Want(t, 0).Stdout) {
		bait := parsed[plant.Bait](t, line)
		all = append(all, bait.Name+"@"+bait.Labels.Host)
	}
	return strings.Join(all, " ")
}

func TestALargeInventoryLoadsWholeOrIsRefused(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	// Blank rows make the file large without making it slow to plant.
	large := "name,host\nfirst,a\n" + strings.Repeat(strings.Repeat(" ", 1023)+"\n", 17<<10) + "last,b\n"
	if got := namesAndHosts(t, s.loadInventory(t, large)); got != "first@a last@b" {
		t.Errorf("planted %s", got)
	}
	s.cli("decoy", "add", "--csv", zeroFile(t, 64<<20+1)).Want(t, 2, "over the limit of 64 MiB", "split")
}

func TestJoinedInventoriesPlantNoHeader(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	for name, joined := range map[string]string{
		"same header":      "name,host\na,x\nname,host\nb,name\n",
		"another spelling": "name,host\na,x\n\n Name ,HOST,Alert on connect\nb,name,no\n",
		"another order":    "name,host\na,x\nhost,name\nname,b\n",
		"byte-order marks": "\uFEFFname,host\r\na,x\r\n\uFEFF\"name\",\"host\"\r\nb,name\r\n",
		"UTF-16":           inUTF16(binary.LittleEndian, "name\thost\na\tx\n") + inUTF16(binary.LittleEndian, "name\thost\nb\tname\n"),
	} {
		if got := namesAndHosts(t, s.loadInventory(t, joined)); got != "a@x b@name" {
			t.Errorf("%s: planted %s", name, got)
		}
	}
	s.loadInventory(t, "name,host\nc,x\nname,hots\nd,y\n").Want(t, 2, "Line 3 is a header", "hots")
	s.loadInventory(t, "name,host\nc,x\nname,host\nc,y\n").Want(t, 2, "Line 4", "line 2")
}

func TestNamesThatDifferOnlyInCaseAreRefused(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	s.loadInventory(t, "name\nLaptop\nwiki\nlaptop\n").Want(t, 2, "Line 4", "Laptop on line 2", "Nothing was loaded")
	s.cli("decoy", "list").Want(t, 0, "There are no decoys")
	s.plant("Laptop")
	s.loadInventory(t, "name\nwiki\nlaptop\n").Want(t, 2, "Line 3", "the existing decoy Laptop")
	s.cli("decoy", "add", "LAPTOP").Want(t, 2, "DECOY_EXISTS", "the existing decoy Laptop")
	s.loadInventory(t, "name,host\nLaptop,h\n").Want(t, 0, `"status":"updated"`)
}
