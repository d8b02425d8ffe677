package file

import (
	"github.com/dungeonq/dungeonq/internal/config"
	"github.com/dungeonq/dungeonq/internal/respond/store"
)

const kindName = "file"

// Kind is the driver for a store of the kind file.
var Kind = config.NewKind(kindName, open)

type settings struct {
	Path string `yaml:"path"`
}

func open(b config.Block, s settings) (store.Configured, error) {
	if s.Path == "" {
		return store.Configured{}, b.Errorf("path", "must say where the application reads its secret")
	}
	return store.Configured{Store: File(b.Path(s.Path)), DigestedForm: store.DigestV1{Kind: kindName, Path: s.Path}}, nil
}
