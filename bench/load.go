package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

// A client is one connection, written to by hand so that it costs little.
type client struct {
	net.Conn
	in    *bufio.Reader
	out   []byte
	reply bytes.Buffer
}

// call stops the run on any refusal, which would be quicker than the work.
func (c *client) call(d *decoy, body string) {
	c.out = fmt.Appendf(c.out[:0],
		"POST /mcp HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n"+
			"Accept: application/json, text/event-stream\r\nContent-Length: %d\r\n\r\n%s", d.token, len(body), body)
	must(c.Write(c.out))
	response, err := http.ReadResponse(c.in, nil)
	must(0, err)
	c.reply.Reset()
	must(c.reply.ReadFrom(response.Body))
	response.Body.Close()
	if !bytes.Contains(c.reply.Bytes(), []byte("workspaceId")) {
		must(0, errors.New(c.reply.String()))
	}
}

func (c *client) view(d *decoy) {
	c.call(d, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"orders_workspace","arguments":{}}}`)
}

func (c *client) step(d *decoy) {
	c.call(d, fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"orders_step","arguments":`+
		`{"requestId":"r%d","expectedRevision":%[1]d,"command":{"type":"choose","actionId":%q}}}}`, d.revision, d.action))
	d.revision, d.action = d.revision+1, c.offered()
}

func (c *client) offered() string {
	_, rest, _ := bytes.Cut(c.reply.Bytes(), []byte(`"actions":[{"id":"`))
	id, _, _ := bytes.Cut(rest, []byte(`"`))
	return string(id)
}

func (s *subject) crowd(clients int, work func(c *client, n int)) {
	var all sync.WaitGroup
	for n := range clients {
		all.Go(func() {
			conn := must(net.Dial("tcp", s.address))
			defer conn.Close()
			must(0, conn.SetDeadline(time.Now().Add(*length+2*time.Minute)))
			work(&client{Conn: conn, in: bufio.NewReaderSize(conn, 16<<10)}, n)
		})
	}
	all.Wait()
}

func (c *candidate) measure() row {
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", c.pid), []byte("5"), 0o600) // Linux then forgets its peak memory
	times, began := make([][]time.Duration, c.clients), time.Now()
	c.crowd(c.clients, func(conn *client, n int) {
		for at, last := n, time.Now(); last.Sub(began) < *length; {
			if !c.steps {
				conn.view(&c.decoys[0])
			} else if conn.step(&c.decoys[at]); at+c.clients < len(c.decoys) {
				at += c.clients
			} else {
				at = n
			}
			now := time.Now()
			times[n], last = append(times[n], now.Sub(last)), now
		}
	})
	elapsed, all := time.Since(began), slices.Concat(times...)
	slices.Sort(all)
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.pid)) // on Linux
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes float64
	_, _ = fmt.Sscan(peak, &kilobytes)
	time.Sleep(*length / 2) // so that its signing and its Observer do not slow the next candidate
	return row{Rate: float64(len(all)) / elapsed.Seconds(), P99: all[len(all)*99/100].Seconds() * 1000, Memory: kilobytes / 1024}
}
