package web

import (
	"net/http"
	"testing"
	"time"
)

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		header string
		wait   time.Duration
		asked  bool
	}{
		{"120", 2 * time.Minute, true},
		{"-5", 0, true},
		{"Tue, 01 Jan 2030 00:00:30 GMT", 30 * time.Second, true},
		{"Mon, 31 Dec 2029 00:00:00 GMT", 0, true},
		{"", 0, false},
		{"soon", 0, false},
		{"99999999999999999", 0, false},
	} {
		wait, asked := Response{Header: http.Header{"Retry-After": {c.header}}}.RetryAfter(now)
		if wait != c.wait || asked != c.asked {
			t.Errorf("%q gives %s, %v", c.header, wait, asked)
		}
	}
}
