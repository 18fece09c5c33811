package auth

import (
	"crypto/tls"
	"crypto/x509/pkix"
	"encoding/asn1"
	"time"
)

// CertificateUser returns the user that a verified client certificate names, and
// when that ends. The name is "" if there is none. It is the whole subject, as
// RFC 2253 writes it, or else the common name.
func CertificateUser(conn *tls.ConnectionState, commonName bool) (name string, expires time.Time) {
	if conn == nil || len(conn.VerifiedChains) == 0 {
		return "", time.Time{}
	}
	cert := conn.VerifiedChains[0][0]
	if commonName {
		return cert.Subject.CommonName, cert.NotAfter
	}
	var subject pkix.RDNSequence // Subject.String would put the parts in an order of its own.
	if _, err := asn1.Unmarshal(cert.RawSubject, &subject); err != nil {
		return "", time.Time{}
	}
	return subject.String(), cert.NotAfter
}
