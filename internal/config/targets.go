package config

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/target"
	"github.com/dungeonq/dungeonq/internal/target/postgres"
	"github.com/dungeonq/dungeonq/internal/target/program"
	"github.com/dungeonq/dungeonq/internal/target/rotation"
	"github.com/dungeonq/dungeonq/internal/web"
)

// maxRoutes bounds the work of a rotation, which tries each route several times.
const maxRoutes = 64

// A Target is something protected.
type Target struct {
	Name      string `yaml:"name"`
	Kind      string `yaml:"kind"`
	Approvals int    `yaml:"approvals"`

	Store     Store         `yaml:"store"`
	Consumers []Consumer    `yaml:"consumers"`
	Timeout   time.Duration `yaml:"timeout"`

	AdminURL Secret   `yaml:"adminUrl"`
	Role     string   `yaml:"role"`
	Database string   `yaml:"database"`
	Probe    string   `yaml:"probe"`
	Routes   []string `yaml:"routes"`
	// StandbysWithoutClients is no part of the digest, so that a rotation which waits for it can be finished.
	StandbysWithoutClients []string `yaml:"standbysWithoutClients"`

	Command []string          `yaml:"command"`
	Env     map[string]Secret `yaml:"env"`
}

// A Store is where an application reads its secret.
type Store struct {
	Kind      string `yaml:"kind"`
	Path      string `yaml:"path"`
	URL       string `yaml:"url"`
	Token     Secret `yaml:"token"`
	Mount     string `yaml:"mount"`
	Field     string `yaml:"field"`
	Namespace string `yaml:"namespace"`
	CAFile    string `yaml:"caFile"`
}

// A Consumer is one user of a credential.
type Consumer struct {
	Name   string   `yaml:"name"`
	Reload []string `yaml:"reload"`
	Health Secret   `yaml:"health"`
	CAFile string   `yaml:"caFile"`
}

// LoadTargets reads the targets' secrets, and contacts nothing. Synthetic ones are for the server to run.
func (c *Config) LoadTargets() (actual []*rotation.Target, synthetic []Target, _ error) {
	seen := map[string]bool{}
	for i, t := range c.Targets {
		at := fmt.Sprint("targets.", i)
		t.Approvals = cmp.Or(t.Approvals, 1)
		err := cmp.Or(c.unique(seen, at+".name", t.Name),
			c.doc.Need(t.Approvals == 1 || t.Approvals == 2, at+".approvals", "must be 1 or 2"))
		if err == nil && t.Kind == "synthetic" {
			synthetic, err = append(synthetic, t), c.only(at, t.Kind, t, "approvals")
		} else if err == nil {
			var r *rotation.Target
			r, err = c.rotation(at, t)
			actual = append(actual, r)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return actual, synthetic, nil
}

func (c *Config) rotation(at string, t Target) (r *rotation.Target, err error) {
	r = &rotation.Target{User: t.Role, Timeout: cmp.Or(t.Timeout, 30*time.Second), StandbysWithoutClients: t.StandbysWithoutClients}
	common := []string{"approvals", "store", "consumers", "timeout"}
	switch t.Kind {
	case "postgres":
		r.Service, err = c.postgres(at, t)
		keys := slices.Concat(common, []string{"adminUrl", "role", "database", "probe", "routes", "standbysWithoutClients"})
		err = cmp.Or(c.only(at, t.Kind, t, keys...), err)
	case "exec":
		command := c.command(t.Command, r.Timeout)
		for name, value := range t.Env {
			var missing error
			command.Env[name], missing = c.reveal(at+".env."+name, value)
			err = cmp.Or(err, missing)
		}
		r.Service = program.Service{Command: command, Target: t.Name}
		err = cmp.Or(c.only(at, t.Kind, t, append(common, "command", "env")...),
			c.doc.Need(len(t.Command) > 0, at+".command", "must be a program and its arguments, as a list"), err)
	default:
		err = c.doc.Fault(at+".kind", "must be postgres, exec or synthetic")
	}
	if err = cmp.Or(err, c.doc.Need(t.Timeout >= 0 && t.Timeout <= 5*time.Minute, at+".timeout", "must be at most 5m")); err == nil {
		r.Store, err = c.store(at+".store", t.Store)
	}
	seen, checked := map[string]bool{}, []string{}
	for i := 0; i < len(t.Consumers) && err == nil; i++ {
		var consumer rotation.Consumer
		consumer, err = c.consumer(fmt.Sprint(at, ".consumers.", i), t.Consumers[i], seen, r.Timeout)
		r.Consumers = append(r.Consumers, consumer)
		checked = append(checked, consumer.Health.Hash())
	}
	if err != nil {
		return nil, err
	}
	r.Description = target.Description{
		Name: t.Name, Kind: t.Kind, Effect: record.Rotate, Approvals: t.Approvals, Before: target.Active, After: target.Rotated,
		ConfigDigest:           t.digest(checked, r.Service.Routes()),
		DigestsWithFewerRoutes: t.digestsWithFewerRoutes(checked, r.Service.Routes()),
	}
	return r, nil
}

func (c *Config) postgres(at string, t Target) (rotation.Service, error) {
	adminURL, err := c.reveal(at+".adminUrl", t.AdminURL)
	if err := cmp.Or(err, c.doc.Need(t.Role != "" && len(t.Role) < 64, at+".role", "must be the application's role")); err != nil {
		return nil, err
	}
	service, err := postgres.New(adminURL, t.Database, cmp.Or(t.Probe, "SELECT 1"))
	if err != nil {
		return nil, c.doc.Fault(at+".adminUrl", "%v", err)
	}
	if len(t.Routes) > maxRoutes {
		return nil, c.doc.Fault(at+".routes", "has more than %d routes; split the clients between roles", maxRoutes)
	}
	for i, route := range t.Routes {
		if err := service.AddRoute(route); err != nil {
			return nil, c.doc.Fault(fmt.Sprint(at, ".routes.", i), "%v", err)
		}
	}
	return service, nil
}

func (c *Config) command(args []string, timeout time.Duration) rotation.Command {
	if len(args) > 0 && strings.Contains(args[0], "/") {
		args = append([]string{c.path(args[0])}, args[1:]...)
	}
	return rotation.Command{Args: args, Dir: c.dir, Timeout: timeout, Env: map[string]secret.Value{}}
}

func (c *Config) client(at, caFile string) (*http.Client, error) {
	if caFile == "" {
		return web.Outbound(nil), nil
	}
	client, err := web.Trusting(c.path(caFile))
	return client, c.doc.Need(err == nil, at+".caFile", "cannot be used: %v", err)
}

func (c *Config) consumer(at string, in Consumer, seen map[string]bool, timeout time.Duration) (out rotation.Consumer, err error) {
	out = rotation.Consumer{Name: in.Name, Reload: c.command(in.Reload, timeout)}
	if out.Client, err = c.client(at, in.CAFile); err == nil && !in.Health.IsZero() {
		var u *url.URL
		if u, err = c.address(at+".health", in.Health); err == nil {
			out.Health = secret.New(u.String())
		}
	}
	return out, cmp.Or(c.unique(seen, at+".name", in.Name), err,
		c.doc.Need(len(in.Reload) > 0 || !in.Health.IsZero(), at, "needs reload, health or both"))
}

func (c *Config) store(at string, s Store) (rotation.Store, error) {
	if err := cmp.Or(c.doc.Need(s.Kind == "file" || s.Kind == "vault", at+".kind", "must be file or vault"),
		c.doc.Need(s.Path != "", at+".path", "must say where the application reads its secret")); err != nil {
		return nil, err
	}
	if s.Kind == "file" {
		return rotation.File(c.path(s.Path)), c.only(at, s.Kind, s, "path")
	}
	u, err := url.Parse(s.URL)
	if err != nil || u.Host == "" || u.User != nil || !web.Private(u) {
		return nil, c.doc.Fault(at+".url", "must be Vault's https address")
	}
	v := &rotation.Vault{
		Address: u, Namespace: s.Namespace, Mount: cmp.Or(s.Mount, "secret"), Path: s.Path, Field: cmp.Or(s.Field, "password"),
		Token: func() (secret.Value, error) { return c.reveal(at+".token", s.Token) },
	}
	_, errToken := v.Token()
	v.Client, err = c.client(at, s.CAFile)
	return v, cmp.Or(errToken, err)
}
