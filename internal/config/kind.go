package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A Kind is one value that a block's kind key may have, together with the driver that handles such
// blocks. The driver is given an Input, which is the block or something that contains it, and makes a Result.
type Kind[Input, Result any] struct {
	name     string
	settings reflect.Type
	open     func(in Input, settings any) (Result, error)
}

// NewKind describes a driver. Settings is a struct in which each field with a yaml tag is a key of
// this kind; the fields of an embedded struct count too. The function open checks the values and
// reads the secrets among them. It must not contact anything.
func NewKind[Settings, Input, Result any](name string, open func(Input, Settings) (Result, error)) Kind[Input, Result] {
	return Kind[Input, Result]{
		name:     name,
		settings: reflect.TypeFor[Settings](),
		open:     func(in Input, settings any) (Result, error) { return open(in, settings.(Settings)) },
	}
}

// Kinds are all the kinds that one sort of block may have.
type Kinds[Input, Result any] []Kind[Input, Result]

// A Decoded is a block whose keys are all known, and whose values all have the right type.
type Decoded[Input, Result any] struct {
	block      Block
	kinds      Kinds[Input, Result]
	kindName   string
	commonKeys []reflect.StructField
	values     reflect.Value // a struct with a field for each key of each kind
}

// Decode checks the syntax of a block, and reads no secret. It fills in common, which points to
// a struct of the keys that every one of these kinds takes, including kind itself.
//
// A key that belongs to another kind passes here, so that [Decoded.Open] can say that it is
// misplaced, which is more helpful than calling it unknown.
func (kinds Kinds[Input, Result]) Decode(b Block, common any) (*Decoded[Input, Result], error) {
	commonValue := reflect.ValueOf(common).Elem()
	d := &Decoded[Input, Result]{block: b, kinds: kinds, commonKeys: keysOf(commonValue.Type())}
	kindValue, err := b.Child("kind")
	if err != nil {
		return nil, err
	}
	if err := kindValue.decode(&d.kindName); err != nil {
		return nil, err
	}
	// Two kinds may give one key different types, so the block's own kind goes first.
	keys := slices.Clone(d.commonKeys)
	if kind, ok := kinds.find(d.kindName); ok {
		keys = append(keys, keysOf(kind.settings)...)
	}
	for _, kind := range kinds {
		keys = append(keys, keysOf(kind.settings)...)
	}
	d.values = reflect.New(structWith(keys)).Elem()
	if err := b.decode(d.values.Addr().Interface()); err != nil {
		return nil, err
	}
	copyKeys(commonValue, d.values)
	return d, nil
}

// Open hands the block to the driver of its kind. It refuses an unknown kind, and any key that belongs to another.
func (d *Decoded[Input, Result]) Open(in Input) (Result, error) {
	var none Result
	kind, ok := d.kinds.find(d.kindName)
	if !ok {
		return none, d.block.Errorf("kind", "must be %s", d.kinds.choices())
	}
	var allowed []string
	for _, key := range slices.Concat(d.commonKeys, keysOf(kind.settings)) {
		allowed = append(allowed, keyName(key))
	}
	for field, value := range d.values.Fields() {
		if key := keyName(field); !slices.Contains(allowed, key) && !d.isEmpty(value) {
			listed := slices.DeleteFunc(allowed, func(key string) bool { return key == "name" || key == "kind" })
			return none, d.block.Errorf(key, "does not apply to the kind %s, whose keys are %s", kind.name, strings.Join(listed, ", "))
		}
	}
	settings := reflect.New(kind.settings).Elem()
	copyKeys(settings, d.values)
	return kind.open(in, settings.Interface())
}

// isEmpty reports whether a key was left out, or given a value that says nothing.
func (d *Decoded[Input, Result]) isEmpty(value reflect.Value) bool {
	nested, ok := reflect.TypeAssert[Nested](value)
	if !ok {
		return value.IsZero()
	}
	var keys map[string]Nested
	return d.block.config.doc.DecodeDeferred(nested, &keys) == nil && len(keys) == 0
}

func (kinds Kinds[Input, Result]) find(name string) (Kind[Input, Result], bool) {
	for _, kind := range kinds {
		if kind.name == name {
			return kind, true
		}
	}
	return Kind[Input, Result]{}, false
}

// choices lists the kinds as in "a, b or c".
func (kinds Kinds[Input, Result]) choices() string {
	var names []string
	for _, kind := range kinds {
		names = append(names, kind.name)
	}
	if len(names) < 2 {
		return strings.Join(names, "")
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

func keyName(field reflect.StructField) string { return field.Tag.Get("yaml") }

// keysOf returns the fields of a struct, and of the structs that it embeds, that stand for keys.
func keysOf(settings reflect.Type) []reflect.StructField {
	return slices.DeleteFunc(reflect.VisibleFields(settings), func(field reflect.StructField) bool {
		return field.Anonymous || keyName(field) == ""
	})
}

// structWith makes a struct type that has these keys. Of several with one name, it keeps the first.
func structWith(keys []reflect.StructField) reflect.Type {
	var fields []reflect.StructField
	seen := map[string]bool{}
	for _, key := range keys {
		if !seen[keyName(key)] {
			seen[keyName(key)] = true
			fields = append(fields, reflect.StructField{Name: fmt.Sprint("Key", len(fields)), Type: key.Type, Tag: key.Tag})
		}
	}
	return reflect.StructOf(fields)
}

// copyKeys sets each key of one struct to the value that it has in another.
func copyKeys(to, from reflect.Value) {
	values := map[string]reflect.Value{}
	for field, value := range from.Fields() {
		values[keyName(field)] = value
	}
	for _, key := range keysOf(to.Type()) {
		to.FieldByIndex(key.Index).Set(values[keyName(key)])
	}
}
