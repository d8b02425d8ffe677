package synthetic

import (
	"cmp"
	"errors"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/secret"
)

// A Shelf holds the state of an origin that several processes serve.
type Shelf interface {
	// Take returns the state, which is first if there was none.
	Take(first secret.Value) (secret.Value, error)
	// Replace fails if the state has changed since the last Take.
	Replace(next secret.Value) error
}

// Share moves the origin's state to s. Call it before serving.
func (o *Origin) Share(s Shelf) { o.shelf = s }

func (o *Origin) refresh() error {
	if o.shelf == nil {
		return nil
	}
	text, err := o.shelf.Take(secret.New(string(canon.JSON(o.state))))
	var s state
	if err != nil || canon.Decode([]byte(text.Reveal()), &s) != nil {
		return cmp.Or(err, errors.New("the origin's state is damaged"))
	}
	o.state = s
	return nil
}
