package web

import (
	"net/http"
	"strconv"
	"time"
)

// RetryAfter returns how long the server asked the client to wait, and whether it asked at all.
// The header may hold a number of seconds or a date. A time in the past gives zero.
func (r Response) RetryAfter(now time.Time) (time.Duration, bool) {
	header := r.Header.Get("Retry-After")
	if seconds, err := strconv.ParseInt(header, 10, 32); err == nil {
		return max(time.Duration(seconds)*time.Second, 0), true
	}
	if date, err := http.ParseTime(header); err == nil {
		return max(date.Sub(now), 0), true
	}
	return 0, false
}
