package rotation

import (
	"strings"
	"testing"
)

func TestUnlistedStandbys(t *testing.T) {
	primary := func(names ...string) Server {
		var s Server
		for _, name := range names {
			s.Followers = append(s.Followers, Follower{Names: []string{name}, Label: name, Connected: !strings.HasPrefix(name, "slot")})
		}
		return s
	}
	streaming := func(name string) Server { return Server{IsStandby: true, IsStreaming: true, Name: name} }
	for name, c := range map[string]struct {
		servers  []Server
		declared []string
		want     string
	}{
		"none":                            {servers: []Server{primary()}},
		"one is unlisted":                 {servers: []Server{primary("a", "b"), streaming("a")}, want: "b"},
		"a listed one has another name":   {servers: []Server{primary("node1"), streaming("cluster")}},
		"it is not known which is listed": {servers: []Server{primary("a", "b"), streaming("cluster")}, want: "1 of these: a, b"},
		"a name is declared only once":    {servers: []Server{primary("a", "a")}, declared: []string{"a"}, want: "a"},
		"a listed one has stopped":        {servers: []Server{primary("a", "slot1"), {IsStandby: true, Name: "a"}}, want: "a"},
		"a listed one was promoted":       {servers: []Server{primary("a"), {Name: "a"}}, want: "a"},
		"an idle slot":                    {servers: []Server{primary("a", "slot1"), streaming("a")}, want: "slot1"},
	} {
		if got := strings.Join(unlistedStandbys(c.servers, c.declared), "; "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
