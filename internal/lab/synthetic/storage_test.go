package synthetic

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/keyring"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
)

func TestReplicasShareOneStateAndCannotOverwriteEachOther(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	keyFile := filepath.Join(t.TempDir(), "key")
	must(keyring.Create(keyFile))
	ring, err := keyring.Load(keyFile)
	must(err)
	db := testkit.DB(t, time.Now)
	first, second := &databaseStorage{db: db, ring: ring, name: Name}, &databaseStorage{db: db, ring: ring, name: Name}
	withKey := func(key string) state { return state{SchemaVersion: stateVersion, Key: apiKey{secret.New(key)}} }
	wantKey := func(replica storage, lastSeen, want string) {
		t.Helper()
		got, err := replica.latest(withKey(lastSeen))
		if err != nil || got.Key.Reveal() != want {
			t.Fatalf("got the key %q, %v; want %q", got.Key.Reveal(), err, want)
		}
	}

	wantKey(first, "a", "a")
	wantKey(second, "b", "a")
	must(first.save(withKey("c")))
	if second.save(withKey("d")) == nil {
		t.Error("a replica saved over a change that it had not seen")
	}
	wantKey(second, "a", "c")
}
