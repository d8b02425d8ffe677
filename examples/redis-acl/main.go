// Command redis-acl is an exec target for a Redis or Valkey ACL user:
//
//	redis-acl HOST:PORT USER ADMIN_USER PROBE_KEY
//
// The administrator's password is in ADMIN_PASSWORD. It speaks without TLS, so
// run it beside the server or through a tunnel.
package main

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

type request struct {
	Action, Secret string
	Sessions       []string
}

type reply struct {
	OK       bool     `json:"ok"`
	Error    string   `json:"error,omitempty"`
	Accepted bool     `json:"accepted"`
	Sessions []string `json:"sessions"`
}

func main() {
	var in request
	out, err := reply{Sessions: []string{}}, json.NewDecoder(os.Stdin).Decode(&in)
	if len(os.Args) != 5 {
		err = errors.New("usage: redis-acl HOST:PORT USER ADMIN_USER PROBE_KEY")
	} else if err == nil {
		err = act(in, &out, os.Args[1], os.Args[2], os.Args[3], os.Args[4])
	}
	out.OK = err == nil
	if !out.OK {
		out.Error = err.Error()
	}
	if json.NewEncoder(os.Stdout).Encode(out) != nil {
		os.Exit(1)
	}
}

func act(in request, out *reply, address, user, admin, probeKey string) error {
	socket, err := net.DialTimeout("tcp", address, 5*time.Second) //nolint:gosec // the operator's own server
	if err != nil {
		return err
	}
	defer socket.Close()
	c := &conn{Writer: socket, Reader: bufio.NewReader(socket)}
	if in.Action == "login" || in.Action == "probe" {
		c.do("AUTH", user, in.Secret)
	} else {
		c.do("AUTH", admin, os.Getenv("ADMIN_PASSWORD"))
	}
	switch in.Action {
	case "login":
		out.Accepted = c.err == nil
		if c.failedWith("WRONGPASS") { // and nothing else is a denial
			return nil
		}
	case "probe":
		c.do("EXISTS", probeKey)
	case "check":
		for _, command := range [][]string{{"ACL", "SETUSER", user}, {"CLIENT", "KILL", "ID", "1"}, {"CLIENT", "LIST"}} {
			if verdict := c.do(append([]string{"ACL", "DRYRUN", admin}, command...)...); c.err == nil && verdict != "OK" {
				return errors.New(verdict)
			}
		}
	case "set": // as a hash, so that the password is in no log
		c.do("ACL", "SETUSER", user, "resetpass", fmt.Sprintf("#%x", sha256.Sum256([]byte(in.Secret))))
		// Or the old password would return with the server's next start.
		c.do("ACL", "SAVE")
		if c.failedWith("not configured to use an ACL file") {
			c.err = nil
			c.do("CONFIG", "REWRITE")
		}
	case "sessions":
		for line := range strings.Lines(c.do("CLIENT", "LIST")) {
			if fields := strings.Fields(line); slices.Contains(fields, "user="+user) {
				out.Sessions = append(out.Sessions, strings.TrimPrefix(fields[0], "id="))
			}
		}
	case "end":
		for _, id := range in.Sessions {
			c.do("CLIENT", "KILL", "ID", id)
		}
	default:
		return fmt.Errorf("unknown action %q", in.Action)
	}
	return c.err
}

// A conn speaks as much RESP as these commands need. After an error it does nothing.
type conn struct {
	io.Writer
	*bufio.Reader
	err error
}

func (c *conn) failedWith(text string) bool {
	return c.err != nil && strings.Contains(c.err.Error(), text)
}

func (c *conn) do(args ...string) (value string) {
	if c.err != nil {
		return ""
	}
	fmt.Fprintf(c.Writer, "*%d\r\n", len(args))
	for _, arg := range args {
		fmt.Fprintf(c.Writer, "$%d\r\n%s\r\n", len(arg), arg)
	}
	var line string
	if line, c.err = c.ReadString('\n'); c.err != nil {
		return ""
	}
	value = strings.TrimSpace(line[1:])
	if size, err := strconv.Atoi(value); line[0] == '$' && err == nil && size >= 0 {
		bulk := make([]byte, size+2)
		_, c.err = io.ReadFull(c.Reader, bulk)
		return string(bulk[:size])
	}
	if line[0] == '-' {
		c.err = errors.New(value)
	}
	return value
}
