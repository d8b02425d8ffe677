package keys

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/dungeonq/dungeonq/internal/disk"
	"github.com/dungeonq/dungeonq/internal/secret"
)

// A key shares one file with its certificate, so that no crash can part them.
const (
	caPairFile   = "ca-private.pem"
	leafPairFile = "leaf-private.pem"
	caFile       = "ca.pem" // a copy of the CA's certificate, for clients
)

const (
	day      = 24 * time.Hour
	caLife   = 3650 * day
	caMargin = 365 * day // a CA is replaced only at open, so it must outlast a long run
	leafLife = 90 * day
	leafSkew = time.Hour // for a client whose clock is behind
)

// An Authority is a private CA that can vouch for loopback and nothing else,
// with the listeners' certificate that it keeps current.
type Authority struct {
	dir string
	now func() time.Time
	ca  *tls.Certificate

	mu   sync.Mutex
	leaf *tls.Certificate
}

// OpenAuthority loads the authority in dir, and makes whatever is missing or
// near expiry. A damaged CA is an error, because clients may trust it.
func OpenAuthority(dir string, now func() time.Time) (*Authority, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	ca, err := loadCA(dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && ca.Leaf.NotAfter.Sub(now()) < caMargin {
		if ca, err = issue(caTemplate(now()), nil); err == nil {
			err = savePair(filepath.Join(dir, caPairFile), ca)
		}
	}
	if err != nil {
		return nil, err
	}
	// The other two files follow from the CA, so this mends a crash at any point.
	a := &Authority{dir: dir, now: now, ca: ca}
	if !published(dir, ca) {
		if err := disk.Write(a.CAFile(), certificatePEM(ca)); err != nil {
			return nil, err
		}
	}
	if leaf, err := loadPair(filepath.Join(dir, leafPairFile)); err == nil && leaf.Leaf.CheckSignatureFrom(ca.Leaf) == nil {
		a.leaf = leaf
	}
	if _, err := a.certificate(nil); err != nil {
		return nil, err
	}
	return a, nil
}

// CAFile is the path of the certificate that clients should trust.
func (a *Authority) CAFile() string { return filepath.Join(a.dir, caFile) }

// TLSConfig is for a listener. Its certificate is renewed as handshakes arrive.
func (a *Authority) TLSConfig() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: a.certificate}
}

func (a *Authority) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.now()
	if a.leaf != nil && !now.Before(a.leaf.Leaf.NotBefore) && a.leaf.Leaf.NotAfter.Sub(now) >= leafLife/3 {
		return a.leaf, nil
	}
	leaf, err := issue(leafTemplate(now), a.ca)
	if err != nil {
		return nil, err
	}
	// The file only spares a browser a new exception: a full disk must not
	// lock the Owner out.
	if err := savePair(filepath.Join(a.dir, leafPairFile), leaf); err != nil {
		slog.Warn("the new TLS certificate is in use but was not saved", "error", err)
	}
	a.leaf = leaf
	return leaf, nil
}

// InspectAuthority returns when the CA in dir expires, and an error if clients
// could not rely on it at now. It writes nothing. The listeners' certificate is
// no concern of it, since that renews itself.
func InspectAuthority(dir string, now time.Time) (notAfter time.Time, err error) {
	ca, err := loadCA(dir)
	if err != nil {
		return time.Time{}, err
	}
	notAfter, path := ca.Leaf.NotAfter, filepath.Join(dir, caFile)
	switch {
	case now.After(notAfter):
		err = fmt.Errorf("the local CA expired on %s; restart the server, then trust the new %s", notAfter.Format(time.DateOnly), path)
	case !published(dir, ca):
		err = fmt.Errorf("%s is missing or is not the local CA's certificate; restart the server to write it again", path)
	}
	return notAfter, err
}

func caTemplate(now time.Time) *x509.Certificate {
	return &x509.Certificate{
		// Trust stores confuse two CAs of one name.
		Subject: pkix.Name{CommonName: "DungeonQ " + secret.ID("loopback")},
		// Long ago, so that the CA stays valid when the clock goes back.
		NotBefore:             time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC),
		NotAfter:              now.Add(caLife),
		KeyUsage:              x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,

		PermittedDNSDomainsCritical: true,
		PermittedDNSDomains:         []string{"localhost"},
		PermittedIPRanges: []*net.IPNet{
			{IP: net.IP{127, 0, 0, 0}, Mask: net.CIDRMask(8, 32)},
			{IP: net.IPv6loopback, Mask: net.CIDRMask(128, 128)},
		},
	}
}

func leafTemplate(now time.Time) *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: "localhost"},
		NotBefore:             now.Add(-leafSkew),
		NotAfter:              now.Add(leafLife - leafSkew),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
		DNSNames:              []string{"localhost"},
		IPAddresses:           []net.IP{{127, 0, 0, 1}, net.IPv6loopback},
	}
}

// issue certifies a new key. With no issuer, the key certifies itself.
func issue(template *x509.Certificate, issuer *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, err
	}
	parsed, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: parsed}, err
}

func loadCA(dir string) (*tls.Certificate, error) {
	return loadPair(filepath.Join(dir, caPairFile))
}

// published reports whether the file that clients trust holds ca and no more.
func published(dir string, ca *tls.Certificate) bool {
	file, err := os.ReadFile(filepath.Join(dir, caFile))
	return err == nil && bytes.Equal(file, certificatePEM(ca))
}

func loadPair(path string) (*tls.Certificate, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(file, file)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); restore it, or delete it to have a new one made", path, err)
	}
	return &pair, nil
}

func savePair(path string, pair *tls.Certificate) error {
	der, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		return err
	}
	return disk.Write(path, append(certificatePEM(pair), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})...))
}

func certificatePEM(pair *tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Leaf.Raw})
}
