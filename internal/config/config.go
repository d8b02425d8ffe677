// Package config is the operator's file. Every outbound address comes from it,
// and from nowhere else.
package config

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/dungeonq/dungeonq/internal/document"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/theme"
)

// FileName is where the configuration is, in the data directory, unless another is named.
const FileName = "dungeonq.yaml"

// Template is what `init` writes.
//
//go:embed template.yaml
var Template []byte

const invalid = "CONFIG_INVALID"

// A Config is the whole file. Every key is optional. Secrets are read only by
// the commands that need them.
type Config struct {
	Listen    PerListener[string]      `yaml:"listen"`
	PublicURL PerListener[string]      `yaml:"publicUrl"`
	TLS       PerListener[Certificate] `yaml:"tls"`
	Proxies   []string                 `yaml:"trustedProxies"`
	Database  Secret                   `yaml:"database"`
	KeyFile   string                   `yaml:"keyFile"`

	Alerts       []Alert       `yaml:"alerts"`
	RemindEvery  time.Duration `yaml:"remindEvery"`
	Heartbeat    time.Duration `yaml:"heartbeat"`
	RecheckEvery time.Duration `yaml:"recheckEvery"`
	Targets      []Target      `yaml:"targets"`
	Themes       []string      `yaml:"themes"`
	Limits       struct {
		CallsPerIncident int64 `yaml:"callsPerIncident"`
		Calls            int64 `yaml:"calls"`
	} `yaml:"limits"`

	dir string // that relative paths start from
	doc *document.Document
}

// PerListener holds a setting for each listener.
type PerListener[T any] struct{ Owner, Decoy, Assistant T }

// A Certificate is a pair of PEM files.
type Certificate struct{ Cert, Key string }

// Load reads the file at path, or with no path the one in dataDir, which may be absent.
func Load(dataDir, path string) (*Config, error) {
	name := cmp.Or(path, filepath.Join(dataDir, FileName))
	file, err := os.ReadFile(name)
	if err != nil && (path != "" || !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)) {
		return nil, record.Refuse(record.Invalid, invalid, "%v; check --config.", err)
	}
	return Parse(name, file)
}

// Parse reads a configuration as if from the file at path.
func Parse(path string, file []byte) (c *Config, err error) {
	c = &Config{RemindEvery: incident.Defaults.RemindEvery, RecheckEvery: 15 * time.Minute}
	c.Limits.CallsPerIncident = incident.Defaults.CallsPerIncident
	c.Limits.Calls = incident.Defaults.Calls
	if c.dir, err = filepath.Abs(filepath.Dir(path)); err != nil {
		return nil, err
	}
	if c.doc, err = document.Decode(path, invalid, file, c); err != nil {
		return nil, err
	}
	c.Listen.Owner = cmp.Or(c.Listen.Owner, "localhost:4196")
	c.Listen.Decoy = cmp.Or(c.Listen.Decoy, "127.0.0.1:4198")
	c.KeyFile = c.path(c.KeyFile)
	return c, cmp.Or(
		c.doc.Need(c.RemindEvery >= time.Second, "remindEvery", "must be a second or more, such as 15m"),
		c.doc.Need(c.RecheckEvery >= time.Second, "recheckEvery", "must be a second or more, such as 15m"),
		c.doc.Need(c.Heartbeat == 0 || c.Heartbeat >= time.Second, "heartbeat", "must be a second or more, such as 24h"),
		c.doc.Need(c.Limits.CallsPerIncident > 0, "limits.callsPerIncident", "must be above 0"),
		c.doc.Need(c.Limits.Calls > 0, "limits.calls", "must be above 0"),
	)
}

// Policy is how incidents are kept and told.
func (c *Config) Policy() incident.Policy {
	return incident.Policy{RemindEvery: c.RemindEvery, CallsPerIncident: c.Limits.CallsPerIncident, Calls: c.Limits.Calls}
}

func (c *Config) path(p string) string {
	if p == "" || filepath.IsAbs(p) {
		return p
	}
	return filepath.Join(c.dir, p)
}

var namePattern = regexp.MustCompile(`^[a-z][a-z0-9._-]{0,63}$`)

// unique checks the name at path, and remembers it.
func (c *Config) unique(seen map[string]bool, path, name string) error {
	defer func() { seen[name] = true }()
	return cmp.Or(
		c.doc.Need(namePattern.MatchString(name), path,
			"must be a lowercase letter and then letters, digits, dots, hyphens or underscores"),
		c.doc.Need(!seen[name], path, "repeats an earlier name"))
}

// only refuses a key that is set in the struct v but belongs to another kind.
func (c *Config) only(at, kind string, v any, keys ...string) error {
	for field, value := range reflect.ValueOf(v).Fields() {
		if key := field.Tag.Get("yaml"); key != "name" && key != "kind" && !value.IsZero() && !slices.Contains(keys, key) {
			return c.doc.Fault(at+"."+key, "does not apply to the kind %s, whose keys are %s", kind, strings.Join(keys, ", "))
		}
	}
	return nil
}

// LoadThemes reads the operator's own themes.
func (c *Config) LoadThemes() ([]*theme.Theme, error) {
	var themes []*theme.Theme
	for i, path := range c.Themes {
		at := fmt.Sprint("themes.", i)
		file, err := os.ReadFile(c.path(path))
		if err != nil {
			return nil, c.doc.Fault(at, "cannot be read: %v", err)
		}
		t, err := theme.Parse(path, file)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(slices.Concat(theme.BuiltIn(), themes), func(other *theme.Theme) bool { return other.Name == t.Name }) {
			return nil, c.doc.Fault(at, "is named %s, like another theme; rename it", t.Name)
		}
		themes = append(themes, t)
	}
	return themes, nil
}

// DatabaseURL is zero unless PostgreSQL is configured.
func (c *Config) DatabaseURL() (secret.Value, error) {
	if c.Database.IsZero() {
		return secret.Value{}, nil
	}
	url, err := c.reveal("database", c.Database)
	return url, cmp.Or(err, c.doc.Need(store.IsPostgres(url.Reveal()), "database", "must be a postgres:// URL; leave it out for SQLite"))
}
