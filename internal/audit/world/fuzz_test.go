package world

import (
	"testing"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/text"
)

// fuzzParser checks that a parser either refuses cleanly, or accepts only
// what encodes back to the JSON that it was given.
func fuzzParser(f *testing.F, parse func(t *testing.T, text []byte) ([]byte, error), seeds ...[]byte) {
	for _, seed := range append(seeds, []byte(`{"\u001b":1}`), []byte("{\x1b")) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		encoded, err := parse(t, content)
		if err != nil {
			wantSafeRefusal(t, err)
		} else if string(must(canon.Raw(encoded))) != string(must(canon.Raw(must(text.DecodeFile(content))))) {
			t.Fatalf("accepted %q as %s", content, encoded)
		}
	})
}

func fuzzGame() *game {
	g := newShop().play(inspect, choose("buy"), report("real", 80))
	return g.play(redeem(g.Receipts[0]), choose("enter"), choose("take"))
}

func FuzzParsePack(f *testing.F) {
	fuzzParser(f, func(_ *testing.T, text []byte) ([]byte, error) {
		m, err := ParsePack(text)
		if err != nil {
			return nil, err
		}
		must(Verify(newGame(m).play(choose("buy"), inspect).bundle()))
		return canon.JSON(m.Pack()), nil
	}, canon.JSON(shop()))
}

func FuzzParseCommand(f *testing.F) {
	g := fuzzGame()
	fuzzParser(f, func(t *testing.T, text []byte) ([]byte, error) {
		c, err := ParseCommand(text)
		if err == nil {
			_, _, err = g.Step(c)
		}
		wantDiscreet(t, err)
		return canon.JSON(c), err
	}, canon.JSON(inspect), canon.JSON(choose("buy")), canon.JSON(report("real", 1)), canon.JSON(redeem(g.Receipts[0])))
}

func FuzzRestore(f *testing.F) {
	g := fuzzGame()
	fuzzParser(f, func(_ *testing.T, text []byte) ([]byte, error) {
		s, err := Restore(g.Map, text)
		if err != nil {
			return nil, err
		}
		return s.Snapshot(), nil
	}, g.Snapshot(), newShop().Snapshot())
}

func FuzzVerify(f *testing.F) {
	fuzzParser(f, func(_ *testing.T, text []byte) ([]byte, error) {
		v, err := Verify(text)
		if err != nil {
			return nil, err
		}
		g := &game{State: v.Last()}
		for _, e := range v.Events {
			g.events = append(g.events, canon.JSON(e))
		}
		return g.bundle(), nil
	}, fuzzGame().bundle(), newShop().bundle())
}
