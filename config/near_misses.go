package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/caarlos0/env/v11"
)

// otherVariables are read by the binary, but are not settings of the server.
var otherVariables = []string{
	"SLUICE_CONFIG", "SLUICE_SERVER", "SLUICE_URL", "SLUICE_USER", "SLUICE_CA_FILE", "SLUICE_PROFILE", "SLUICE_PROFILE_DIR",
	"SLUICE_PASSWORD", "SLUICE_PASSWORD_FILE", "SLUICE_NEW_PASSWORD", "SLUICE_FROM_PASSWORD",
	"SLUICE_TOKEN", "SLUICE_TOKEN_FILE", "SLUICE_OAUTH_TOKEN_URL", "SLUICE_OAUTH_CLIENT_ID", "SLUICE_OAUTH_CLIENT_SECRET", "SLUICE_OAUTH_SCOPE",
}

// namedAfterFlags has the variables that two flags suggest, and those that they have.
var namedAfterFlags = map[string]string{"SLUICE_BUCKET": "SLUICE_BUCKET_URL", "SLUICE_FAILOVER": "SLUICE_BUCKET_FAILOVER"}

var (
	// listenerIndex is the number in the variables of a further listener.
	listenerIndex = regexp.MustCompile(`_\d+_`)
	// serviceVariable is what Kubernetes sets for a service whose name starts with sluice.
	serviceVariable = regexp.MustCompile(`_(PORT|SERVICE_HOST)$|_(SERVICE_PORT|PORT_\d+)_`)
)

// NearMisses describes each variable in environ that is no setting, but looks like
// a slip for one. Load cannot refuse these, since other programs set variables too.
// The values are left out, because one may be a password.
func NearMisses(environ []string) (warnings []string) {
	known := append(variableNames(), otherVariables...)
	for _, variable := range environ {
		name, _, _ := strings.Cut(variable, "=")
		general := listenerIndex.ReplaceAllString(name, "_0_")
		if slices.Contains(known, general) || serviceVariable.MatchString(name) {
			continue
		}
		if meant := nearest(strings.ToUpper(general), known); meant != "" {
			warnings = append(warnings, fmt.Sprintf("the variable %q is not a setting and is ignored; did you mean %s?", name, meant))
		}
	}
	return warnings
}

// variableNames lists the variable of each setting, with those of the listener numbered 0.
func variableNames() (names []string) {
	// This fails only for a value that is not a pointer to a struct.
	fields, _ := env.GetFieldParamsWithOptions(new(Config), env.Options{Prefix: EnvPrefix, Environment: map[string]string{EnvPrefix + "LISTENERS_0_LISTEN": ""}})
	for _, field := range fields {
		names = append(names, field.Key)
	}
	return names
}

// nearest returns the known name that typed is a slip for, or "". A slip changes up
// to two letters, or leaves out the name's table or its end.
func nearest(typed string, known []string) string {
	if meant, ok := namedAfterFlags[typed]; ok {
		return meant
	}
	distance := func(name string) int { return levenshtein.ComputeDistance(typed, name) }
	closest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(closest) <= 2 {
		return closest
	}
	key, ours := strings.CutPrefix(typed, EnvPrefix)
	if !ours || !strings.Contains(key, "_") {
		return ""
	}
	for _, name := range known {
		if strings.HasSuffix(name, "_"+key) || strings.HasPrefix(name, typed) {
			return name
		}
	}
	return ""
}
