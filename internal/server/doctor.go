package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dungeonq/dungeonq/internal/config"
	"github.com/dungeonq/dungeonq/internal/keys"
	"github.com/dungeonq/dungeonq/internal/record"
)

// A Check is one thing that was examined. One that failed has a remedy.
type Check struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy"`
}

// A Diagnosis is healthy if every check passed.
type Diagnosis struct {
	Healthy bool    `json:"healthy"`
	Checks  []Check `json:"checks"`
}

// Diagnose examines the ports and the clock, and the installation at h unless
// that is zero; a live one against its configuration, in place of these ports.
// A server may be running there. It repairs nothing, and leaves nothing behind.
func Diagnose(ctx context.Context, h Home, c *config.Config, ports []config.Listener, now func() time.Time) (Diagnosis, error) {
	var checks []Check
	if h.Dir == "" {
		checks = []Check{checkPorts(ctx, ports), checkClock(now(), time.Time{})}
	} else {
		var err error
		if checks, err = h.checkInstallation(ctx, c, ports, now()); err != nil {
			return Diagnosis{}, err
		}
	}
	return Diagnosis{Healthy: !slices.ContainsFunc(checks, func(c Check) bool { return !c.OK }), Checks: checks}, ctx.Err()
}

// checkInstallation refuses a directory that holds none, but first names any fault that would stop one being made.
func (h Home) checkInstallation(ctx context.Context, c *config.Config, ports []config.Listener, now time.Time) ([]Check, error) {
	d := h.Dir
	var configuration []Check
	var invalid error
	if marker, _ := d.Inspect(); marker.Mode == liveMode { // a fault of the directory has its own check
		var p Plan
		p, invalid = Live(d, c, "")
		ports = slices.DeleteFunc([]config.Listener{p.Owner, p.Decoy, p.Assistant},
			func(l config.Listener) bool { return l.HostPort == "" })
		configuration = []Check{passed("configuration", "it is valid, and its secrets can be read")}
		if invalid != nil {
			configuration[0] = d.failed("configuration", invalid, "mend that line, or run doctor with the server's environment.")
		}
	}
	directory, running, err := d.checkDirectory()
	if err != nil {
		return nil, cmp.Or(invalid, err)
	}
	stored, lastEvent, err := h.checkStored(ctx)
	if err != nil {
		return nil, cmp.Or(invalid, err)
	}
	listening := passed("ports", "not tried, since this directory's server is running")
	if !running {
		listening = checkPorts(ctx, ports)
	}
	return slices.Concat([]Check{directory, listening, checkClock(now, lastEvent), d.checkCertificate(now)}, stored, configuration), nil
}

func passed(name, format string, args ...any) Check {
	return Check{Name: name, OK: true, Detail: fmt.Sprintf(format, args...)}
}

// failed reads an error that is worded "fault; remedy". A semicolon in the directory's name parts nothing.
func (d Dir) failed(name string, err error, otherwise string) Check {
	text := err.Error()
	if refusal, ok := errors.AsType[*record.Refusal](err); ok {
		text = refusal.Message
	}
	if i := strings.LastIndex(strings.ReplaceAll(text, string(d), strings.Repeat("_", len(d))), "; "); i >= 0 {
		return Check{Name: name, Detail: text[:i], Remedy: text[i+2:]}
	}
	return Check{Name: name, Detail: text, Remedy: otherwise}
}

func (d Dir) checkDirectory() (c Check, running bool, err error) {
	marker, fault := d.Inspect()
	if errors.Is(fault, ErrForeign) {
		return c, false, fault
	}
	if _, err := os.Stat(string(d)); errors.Is(err, fs.ErrNotExist) || fault == nil && marker.Instance == "" {
		return c, false, d.noInstallation()
	}
	lock, err := d.lock()
	running = errors.Is(err, ErrInUse)
	if err == nil {
		lock.Close() // at once, so that a server can start meanwhile
	} else if !running && fault == nil {
		fault = err
	}
	if fault != nil {
		return d.failed("directory", fault, "move the installation to a local disk that supports file locks."), running, nil
	}
	return passed("directory", "%s is private, and holds a %s installation", d, marker.Mode), running, nil
}

// checkPorts holds each port until the end, so that one given twice fails as it would at start-up.
func checkPorts(ctx context.Context, ports []config.Listener) Check {
	var free, faults, remedies []string
	var held []net.Listener
	for _, a := range ports {
		l, err := Listen(ctx, a)
		if err != nil {
			c := Dir("").failed("ports", err, "")
			faults, remedies = append(faults, c.Detail), append(remedies, c.Remedy)
			continue
		}
		held, free = append(held, l), append(free, l.Addr().String())
	}
	for _, l := range held {
		l.Close()
	}
	if len(faults) > 0 {
		return Check{Name: "ports", Detail: strings.Join(faults, ", "), Remedy: strings.Join(remedies, " Also, ")}
	}
	return passed("ports", "free: %s", strings.Join(free, ", "))
}

const (
	earliestYear, latestYear = 2026, 2099
	clockSlack               = time.Minute // time services make small steps back
)

func checkClock(now, lastEvent time.Time) Check {
	c := passed("clock", "it reads %s", now.UTC().Format(time.RFC3339))
	switch {
	case now.Year() < earliestYear || now.Year() > latestYear:
		c.Detail += ", which is not plausible"
	case lastEvent.Sub(now) > clockSlack:
		c.Detail += ", behind the journal's last event at " + lastEvent.UTC().Format(time.RFC3339)
	default:
		return c
	}
	c.OK = false
	c.Remedy = "set the system clock and turn on time synchronisation, since approvals, sessions and one-time codes expire by it."
	return c
}

func (d Dir) checkCertificate(now time.Time) Check {
	notAfter, err := keys.InspectAuthority(d.CertificateDir(), now)
	if err != nil {
		return d.failed("certificate", err, "start the server, or restart it, and trust the new CA that it makes.")
	}
	return passed("certificate", "the local CA is valid until %s", notAfter.Format(time.DateOnly))
}

func (d Dir) noInstallation() error {
	return ErrNoInstall.Saying("%s holds no installation; check --data-dir, or start a server there first.", d)
}
