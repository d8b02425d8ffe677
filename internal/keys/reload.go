package keys

import (
	"crypto/tls"
	"log/slog"
	"sync"
	"time"
)

// Reloading serves the operator's certificate, and reads its files again at
// most once a second. While they do not make a pair, as in the middle of a
// renewal, the last good one is served.
func Reloading(certFile, keyFile string) (*tls.Config, error) {
	current, err := tls.LoadX509KeyPair(certFile, keyFile)
	var (
		mu      sync.Mutex
		readAt  time.Time
		failing bool
	)
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(readAt) > time.Second {
			next, err := tls.LoadX509KeyPair(certFile, keyFile)
			if err == nil {
				current = next
			} else if !failing {
				slog.Warn("keeping the last certificate", "file", certFile, "error", err)
			}
			readAt, failing = time.Now(), err != nil
		}
		return new(current), nil
	}}, err
}
