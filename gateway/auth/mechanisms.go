package auth

// Mechanisms lists those of SASL that a connection is offered. cleartext says that it may
// carry a password or a token as it is, and tokens that the server has an issuer.
func Mechanisms(cleartext, tokens bool) []string {
	offered := []string{ScramSHA256, ScramSHA512}
	if cleartext {
		offered = append(offered, Plain)
	}
	if cleartext && tokens {
		offered = append(offered, OAuthBearer)
	}
	return offered
}
