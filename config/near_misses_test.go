package config

import (
	"strings"
	"testing"
)

func TestNearMisses(t *testing.T) {
	for name, meant := range map[string]string{
		"SLUICE_ADMIN_PASWORD":     "SLUICE_ADMIN_PASSWORD",
		"SLUICE_ADMIN_PASS":        "SLUICE_ADMIN_PASSWORD",
		"SLUCIE_ADMIN_PASSWORD":    "SLUICE_ADMIN_PASSWORD",
		"sluice_admin_password":    "SLUICE_ADMIN_PASSWORD",
		"SLUICE_MAX_CONNECTIONS":   "SLUICE_LIMITS_MAX_CONNECTIONS",
		"SLUICE_TLS_CERT":          "SLUICE_TLS_CERT_FILE",
		"SLUICE_LISTENERS_1_LISTN": "SLUICE_LISTENERS_0_LISTEN",
		"SLUICE_CONFG":             "SLUICE_CONFIG",

		"SLUICE_ADMIN_PASSWORD": "", "SLUICE_LISTENERS_1_LISTEN": "", "SLUICE_LISTENERS_0_TLS_KEY_FILE": "", "SLUICE_PASSWORD_FILE": "",
		"SLUICE_PORT": "", "SLUICE_HTTP_PORT": "", "SLUICE_SERVICE_HOST": "", "SLUICE_PORT_9092_TCP_ADDR": "", "PATH": "",
	} {
		got := strings.Join(NearMisses([]string{name + "=hunter2"}), "\n")
		if meant == "" && got != "" || meant != "" && !strings.HasSuffix(got, "did you mean "+meant+"?") || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want a hint of %q", name, got, meant)
		}
	}
}
