package config

import "github.com/sluice/sluice/internal/paths"

// pathProblems checks every setting that names a file or a directory.
func (c *Config) pathProblems() []error {
	problems := []error{paths.CheckDirectory("data_dir", c.DataDir)}
	checkFile := func(key, path string) {
		if path != "" {
			problems = append(problems, paths.CheckFile(key, path))
		}
	}
	checkTLS := func(table string, t TLS) {
		checkFile(table+".cert_file", t.CertFile)
		checkFile(table+".key_file", t.KeyFile)
		checkFile(table+".client_ca_file", t.ClientCAFile)
	}
	checkFile(EnvPrefix+"ADMIN_PASSWORD_FILE", c.AdminPasswordFile)
	checkFile("apply", c.Apply)
	checkFile("auth.oidc.ca_file", c.Auth.OIDC.CAFile)
	checkTLS("tls", c.TLS)
	checkTLS("http_tls", c.HTTPTLS)
	for _, l := range c.Listeners {
		checkTLS("listeners.tls", l.TLS)
	}
	checkFile("cluster.ca_file", c.Cluster.CAFile)
	checkFile("cluster.cert_file", c.Cluster.CertFile)
	checkFile("cluster.key_file", c.Cluster.KeyFile)
	checkFile("cluster.password_file", c.Cluster.PasswordFile)
	return problems
}
