package certs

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
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	r := &reloader{certFile: certFile, keyFile: keyFile, current: &pair}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: r.certificate}, nil
}

type reloader struct {
	certFile, keyFile string

	mu      sync.Mutex
	current *tls.Certificate
	readAt  time.Time
	failing bool // the last read failed, and that has been logged
}

func (r *reloader) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.readAt) > time.Second {
		r.reload()
	}
	return r.current, nil
}

func (r *reloader) reload() {
	pair, err := tls.LoadX509KeyPair(r.certFile, r.keyFile)
	r.readAt = time.Now()
	if err != nil {
		if !r.failing {
			slog.Warn("keeping the last certificate", "file", r.certFile, "error", err)
		}
		r.failing = true
		return
	}
	r.current = &pair
	r.failing = false
}
