package auth

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/mcpgateway/mcp-gateway/config"
)

// leeway lets an issuer's clock run ahead of ours. It applies to nbf alone: exp is exact.
const leeway = 30 * time.Second

// issuer verifies the tokens of one source. A reload keeps it if its settings are unchanged.
type issuer struct {
	config      config.Issuer
	authorities []byte // the content of ca_file, so that a reload notices a change
	algorithms  []string
	parser      *jwt.Parser
	adminParser *jwt.Parser // nil if none of its tokens is an admin's
	keys        *keySet
}

// addIssuer reuses previous, with the keys that it has fetched, if its settings are unchanged.
func (a *Authenticator) addIssuer(source config.Issuer, several bool, previous *issuer) error {
	switch {
	case a.issuers[source.Issuer] != nil:
		return errors.New("it is listed twice")
	case source.Issuer == "" || len(source.Audience) == 0:
		return errors.New("issuer and audience are required")
	case several && len(source.Tenants) == 0:
		return errors.New("with several issuers, each must list its tenants")
	case source.TenantClaim == "" && len(source.Tenants) != 1:
		return errors.New("set tenant_claim, or list exactly one tenant")
	}
	i := &issuer{config: source}
	if source.CAFile != "" {
		authorities, err := os.ReadFile(source.CAFile)
		if err != nil {
			return err
		}
		i.authorities = authorities
	}
	if i.sameSettings(previous) {
		i = previous
	} else if err := i.prepare(a.now, a.log); err != nil {
		return err
	}
	a.issuers[source.Issuer] = i
	a.issuerNames = append(a.issuerNames, source.Issuer)
	return nil
}

func (i *issuer) sameSettings(old *issuer) bool {
	return old != nil && reflect.DeepEqual(i.config, old.config) && bytes.Equal(i.authorities, old.authorities)
}

// prepare makes the issuer's parsers and its key set.
func (i *issuer) prepare(now func() time.Time, log *slog.Logger) error {
	algorithms, err := algorithmsOf(i.config)
	if err != nil {
		return err
	}
	i.algorithms = algorithms
	i.parser = i.newParser(i.config.Audience, now)
	i.adminParser = i.newParser(i.config.Admin.Audience, now)
	if i.config.Secret != "" || i.config.PublicKey != "" {
		keys, err := configuredKeys(i.config)
		if err != nil {
			return err
		}
		i.keys = fixedKeySet(keys)
		return nil
	}
	remote, err := newRemote(i.config)
	if err != nil {
		return err
	}
	i.keys = fetchedKeySet(remote.fetchKeys, now, log.With("issuer", i.config.Issuer))
	return nil
}

// newParser returns nil for no audience, since the library would then accept every audience.
func (i *issuer) newParser(audience []string, now func() time.Time) *jwt.Parser {
	if len(audience) == 0 {
		return nil
	}
	return jwt.NewParser(jwt.WithValidMethods(i.algorithms), jwt.WithIssuer(i.config.Issuer),
		jwt.WithAudience(audience...), jwt.WithExpirationRequired(), jwt.WithLeeway(leeway),
		jwt.WithTimeFunc(now), jwt.WithJSONNumber(), jwt.WithStrictDecoding())
}

// algorithmsOf never mixes the two families, so a public key cannot be used as an HMAC secret.
func algorithmsOf(source config.Issuer) ([]string, error) {
	possible := source.PossibleAlgorithms()
	usual := possible
	if source.Secret != "" {
		usual = possible[:1]
	}
	if len(source.Algorithms) == 0 {
		return usual, nil
	}
	for _, name := range source.Algorithms {
		if !slices.Contains(possible, name) {
			return nil, fmt.Errorf("the algorithm %q does not suit its keys; choose from %v", name, possible)
		}
	}
	return source.Algorithms, nil
}
