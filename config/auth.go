package config

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/internal/tree"
	"github.com/mcpgateway/mcp-gateway/internal/weburl"
)

// Auth configures identities beyond a tenant's own keys and users.
type Auth struct {
	JWT []Issuer
	// Login is nil if people do not sign in to the gateway.
	Login *Login
	// RequiredScopes must all be in every token.
	RequiredScopes []string
}

// Issuer is a source of JWTs. With no JWKSURL, PublicKey or Secret, its keys are found by discovery.
type Issuer struct {
	Issuer string
	// Audience lists the accepted values of aud.
	Audience []string
	JWKSURL  string
	// PublicKey is PEM text.
	PublicKey string
	// Secret is an HS256 key.
	Secret string
	// CAFile is a PEM file of authorities trusted beside the system's.
	CAFile string
	// Algorithms is empty for the default of the kind of key.
	Algorithms []string
	// TenantClaim is empty only when Tenants has exactly one name.
	TenantClaim string
	// GroupsClaim and ScopesClaim are empty for the providers' usual claims.
	GroupsClaim, ScopesClaim string
	// Tenants are those that the issuer may vouch for. Empty, with one issuer, means all.
	Tenants []string
	// TenantValues maps values of the tenant claim, such as a directory's id, to tenants.
	TenantValues map[string]string
	// Admin says which of its tokens, or its people, are admins.
	Admin AdminClaim
}

// minHMACSecret is the size of HS256's hash, which RFC 7518, section 3.2, asks of its key.
const minHMACSecret = 32

// scopeToken is from RFC 6749, section 3.3.
var scopeToken = regexp.MustCompile(`^[!#-\[\]-~]+$`)

func (a *Auth) fields() []field {
	return []field{
		{"jwt", parent, "The issuer of JWTs, or a list of them.",
			into(&a.JWT, issuerList())},
		{"required_scopes", visible, "Scopes that every token must have.",
			into(&a.RequiredScopes, oneOrList(checked(checkScope)))},
		{"login", parent,
			"Lets people sign in through an OpenID Connect provider, with the gateway as their clients' authorization server.",
			into(&a.Login, pointerTo(record((*Login).fields, (*Login).finish, "issuer", "client_id", "client_secret")))},
	}
}

func checkScope(scope string) error {
	if !scopeToken.MatchString(scope) {
		return errors.New("is not one scope; write several as [a, b], with no spaces or quotes inside them")
	}
	return nil
}

func (a *Auth) check(v value) {
	if scopes, ok := v.get("required_scopes"); ok && len(a.RequiredScopes) > 0 && len(a.issuers()) == 0 {
		scopes.warnf(`applies to tokens, but there is no issuer; add one under "jwt"`)
	}
}

func issuerList() kind[[]Issuer] {
	return kind[[]Issuer]{oneOrList(issuerKind(false)).schema, func(v value) ([]Issuer, bool) {
		return oneOrList(issuerKind(v.Kind == tree.List && len(v.Children) > 1)).read(v)
	}}
}

// issuerKind is the kind of the issuers of one list.
func issuerKind(several bool) kind[Issuer] {
	seen := map[string]bool{}
	return record((*Issuer).fields, func(i *Issuer, v value) {
		if seen[i.Issuer] {
			v.errorf(`repeats an earlier "issuer"; merge the two, with a list as "audience"`)
		}
		seen[i.Issuer] = true
		if several && len(i.Tenants) == 0 {
			v.errorf(`has no "tenants"; with several issuers, list those that each may vouch for`)
		}
		i.checkKeys(v)
		i.checkTenants(v)
	}, "issuer", "audience")
}

func (i *Issuer) fields() []field {
	return []field{
		{"issuer", visible, "The exact iss of its tokens. With no key given, keys are found from it by discovery.",
			into(&i.Issuer, nonEmptyText)},
		{"audience", visible, "The accepted value of aud, or a list of them.",
			into(&i.Audience, atLeastOne(oneOrList(nonEmptyText)))},
		{"jwks_url", urlVisible, "Where its keys are published: https, or http on loopback.",
			into(&i.JWKSURL, optional(checked(checkKeySource)))},
		{"public_key", visible, "Its public key or certificate, as PEM text.",
			into(&i.PublicKey, checked(checkPublicKey))},
		{"public_key_file", visible, "A PEM file of its public key or certificate.",
			into(&i.PublicKey, kind[string]{textSchema, readPublicKeyFile}).neverWritten()},
		{"secret", hidden, "The shared key of HS256 tokens; at least 32 bytes.",
			into(&i.Secret, kind[string]{textSchema, readHMACSecret})},
		{"ca_file", visible,
			"A PEM file of certificate authorities, trusted beside the system's when keys are fetched.",
			into(&i.CAFile, caFile)},
		{"algorithms", visible, "The accepted signature algorithms. Default: those of the kind of key.",
			into(&i.Algorithms, atLeastOne(oneOrList(algorithm)))},
		{"tenant_claim", visible, "The claim that names the tenant. Required unless tenants has exactly one name.",
			into(&i.TenantClaim, nonEmptyText)},
		{"groups_claim", visible, "The claim that lists groups. Default: the providers' usual claims.",
			into(&i.GroupsClaim, nonEmptyText)},
		{"scopes_claim", visible, "The claim that lists scopes. Default: the providers' usual claims.",
			into(&i.ScopesClaim, nonEmptyText)},
		{"tenants", visible, "The tenants that it may vouch for. Required with several issuers. Default: all.",
			into(&i.Tenants, atLeastOne(oneOrList(tenantName)))},
		{"tenant_values", visible, "Tenants, by the value of tenant_claim that stands for each.",
			into(&i.TenantValues, mapOf("value", tenantName))},
		i.adminField(),
	}
}

func (i *Issuer) checkTenants(v value) {
	if i.TenantClaim == "" && (len(i.Tenants) != 1 || len(i.TenantValues) > 0) {
		v.errorf(`has no "tenant_claim"; name the claim that holds the tenant, or give just one name in "tenants"`)
	}
	values, _ := v.get("tenant_values")
	for claimed, tenant := range i.TenantValues {
		if len(i.Tenants) > 0 && !slices.Contains(i.Tenants, tenant) {
			values.errorf(`maps %q to a tenant that is not in the issuer's "tenants"; add it there`, claimed)
		}
	}
}

var keySources = []string{"jwks_url", "public_key", "public_key_file", "secret"}

func (i *Issuer) checkKeys(v value) {
	given := slices.DeleteFunc(slices.Clone(keySources), func(key string) bool {
		return v.Child(key) == nil || key == "jwks_url" && i.JWKSURL == ""
	})
	if len(given) > 1 {
		v.errorf("has several sources of keys: %s; keep one of them", quoteAll(given))
		return
	}
	if len(given) == 0 && checkKeySource(i.Issuer) != nil {
		issuer, _ := v.get("issuer")
		issuer.errorf("is not an https or loopback URL, so keys cannot be found from it; correct it, or add one of %s", quoteAll(keySources))
	}
	i.checkAlgorithms(v)
}

// checkKeySource refuses plain HTTP over a network, where anyone on the way could swap the keys.
func checkKeySource(text string) error {
	u := parseURL(text, "http", "https")
	if u == nil || u.Scheme == "http" && !weburl.IsLoopback(u.Hostname()) {
		return errors.New("is not an https or loopback URL; write it like https://login.example.com/keys")
	}
	return nil
}

func readHMACSecret(v value) (string, bool) {
	secret, ok := nonEmptyText.read(v)
	if ok && strings.Contains(secret, "-----BEGIN") {
		// As a shared key, a public one would let anybody sign.
		v.errorf(`is PEM text; give a public key as "public_key"`)
		return "", false
	}
	if ok && len(secret) < minHMACSecret {
		v.errorf("is shorter than %d bytes, so it could be guessed from a token; make one with: openssl rand -hex 32", minHMACSecret)
		return "", false
	}
	return secret, ok
}

// tenantName is the name of one of the file's tenants.
var tenantName = kind[string]{textSchema, func(v value) (string, bool) {
	name, ok := nonEmptyText.read(v)
	// A file with no tenants is reported once, as a whole.
	if !ok || len(v.r.tenants) == 0 || slices.Contains(v.r.tenants, name) {
		return name, ok
	}
	fix := `add it under the top-level "tenants"`
	if near := tree.Nearest(name, v.r.tenants); near != "" {
		fix = `did you mean "` + near + `"?`
	}
	v.errorf("is %.40q, which is not a tenant; %s", v.Text, fix)
	return "", false
}}

// vouchesFor reports whether some issuer's tokens can stand for the tenant.
func (a *Auth) vouchesFor(tenant string) bool {
	return slices.ContainsFunc(a.issuers(), func(i Issuer) bool {
		return len(i.Tenants) == 0 || slices.Contains(i.Tenants, tenant)
	})
}

// IssuerNames returns, sorted, the issuers of JWTs and the login's provider.
func (a *Auth) IssuerNames() (names []string) {
	for _, i := range a.issuers() {
		names = append(names, i.Issuer)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
