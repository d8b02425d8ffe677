// Package lab holds the synthetic presets. A lab is the ordinary server on
// loopback with made-up targets, and has no logic of its own.
package lab

import (
	"net"
	"strconv"
	"time"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/config"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/server"
)

// OwnerName is a lab's first member.
const OwnerName = "owner-lab"

// Common is what every lab is given.
type Common struct {
	Dir     server.Dir
	WebPort int
	MCPPort int
	Program string // the binary, which the lab runs as its Observer
	Now     func() time.Time
}

func (c Common) plan(mode string, preset any) server.Plan {
	sink := alert.Sink(c.Dir.Path("sink"))
	return server.Plan{
		Home: server.Home{Dir: c.Dir}, Marker: server.Marker{Mode: mode, Preset: canon.Bytes(preset)}, Profile: record.Synthetic,
		OwnerName: OwnerName, Now: c.Now, Program: c.Program, Policy: incident.Defaults,
		PerListener: config.PerListener[config.Listener]{Owner: loopback(c.WebPort, "--web-port")},
		Sink:        sink, Channels: []alert.Channel{{Name: "local-sink", Kind: alert.SinkKind, Sender: sink}},
	}
}

func loopback(port int, flag string) config.Listener {
	return config.Listener{HostPort: net.JoinHostPort("127.0.0.1", strconv.Itoa(port)), Setting: flag}
}
