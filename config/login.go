package config

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"time"
)

const (
	defaultAccessLife  = 10 * time.Minute
	longestAccessLife  = time.Hour
	defaultRefreshLife = 30 * 24 * time.Hour
)

// Login makes the gateway an authorization server that sends people to an OIDC provider.
type Login struct {
	// Provider names the provider, and says how its claims are read. It has no audience and no keys.
	Provider Issuer
	// ClientID and ClientSecret are the gateway's, at the provider.
	ClientID, ClientSecret string
	// Scopes are asked of the provider, beside openid. Nil is for the usual ones that it supports.
	Scopes []string
	// AccessLife is that of an access token. RefreshLife runs from sign-in, and no refresh extends it.
	AccessLife, RefreshLife time.Duration
	// ClientHosts may serve clients' metadata documents from private addresses.
	ClientHosts []string
	// RedirectSchemes are allowed in redirect URIs, beside https and http on loopback.
	RedirectSchemes []string
	// Clients are known without a registration or a metadata document.
	Clients []LoginClient
}

// LoginClient is an MCP client that the operator vouches for.
type LoginClient struct {
	// ID may be the URL of the client's metadata document, which is then not fetched.
	ID, Name  string
	Redirects []string
}

func (c *LoginClient) fields() []field {
	return []field{
		{"client_id", visible, "The id that the client sends, such as the URL of its metadata document.",
			into(&c.ID, nonEmptyText)},
		{"name", visible, "What people and the audit log call it.",
			into(&c.Name, nonEmptyText)},
		{"redirect_uris", visible, "Where it may be sent codes: https, http on loopback, or one of redirect_schemes.",
			into(&c.Redirects, atLeastOne(oneOrList(nonEmptyText)))},
	}
}

func (l *Login) fields() []field {
	sharedWithJWT := slices.DeleteFunc(l.Provider.fields(), func(f field) bool {
		return !slices.Contains([]string{"ca_file", "tenant_claim", "groups_claim", "tenants", "tenant_values"}, f.key)
	})
	return slices.Concat([]field{
		{"issuer", visible, "The provider's exact issuer URL: https, or http on loopback.",
			into(&l.Provider.Issuer, checked(checkKeySource))},
		{"client_id", visible, "The gateway's client id at the provider.",
			into(&l.ClientID, nonEmptyText)},
		{"client_secret", hidden, "The gateway's client secret at the provider.",
			into(&l.ClientSecret, nonEmptyText)},
	}, sharedWithJWT, []field{
		{"scopes", visible,
			"What is asked of the provider beside openid. Default: those of profile, email and offline_access that it supports.",
			into(&l.Scopes, atLeastOne(oneOrList(checked(checkScope))))},
		{"access_token_life", visible,
			"How long an access token lasts, from 1s to 1h. The provider is asked about a person this often, so a " +
				"removed person keeps access for this long. Default: 10m.",
			into(&l.AccessLife, duration)},
		{"refresh_token_life", visible,
			"How long a client may go on refreshing after sign-in. Refreshing does not extend it. Default: 720h.",
			into(&l.RefreshLife, duration)},
		{"client_hosts", visible,
			"Hosts that may serve clients' metadata documents from private addresses, or that only a proxy can look up.",
			into(&l.ClientHosts, oneOrList(parsed(textSchema, parseAllowedHost)))},
		{"redirect_schemes", visible,
			"Apps' own URL schemes that clients may redirect to, beside https and loopback. Any program on a " +
				"computer can claim one.",
			into(&l.RedirectSchemes, oneOrList(checked(CheckAppScheme)))},
		{"clients", visible, "Clients that need not register, or whose metadata documents the gateway cannot fetch.",
			into(&l.Clients, listOf(record((*LoginClient).fields, nil, "client_id", "name", "redirect_uris")))},
		{"admin", parent, "Which people are admins, up to admin.access.",
			into(&l.Provider.Admin, record((*AdminClaim).fields, (*AdminClaim).finish))},
	})
}

func (l *Login) finish(v value) {
	l.Provider.checkTenants(v)
	l.AccessLife = cmp.Or(l.AccessLife, defaultAccessLife)
	l.RefreshLife = cmp.Or(l.RefreshLife, defaultRefreshLife)
	if l.AccessLife < time.Second || l.AccessLife > longestAccessLife {
		life, _ := v.get("access_token_life")
		life.errorf("must be from 1s to 1h, since a user who is removed keeps access for that long")
	}
}

var urlScheme = regexp.MustCompile(`^[a-z][a-z0-9+.-]*$`)

// CheckAppScheme returns an error for a scheme that redirect_schemes may not list.
func CheckAppScheme(scheme string) error {
	browserSchemes := []string{"http", "https", "javascript", "data", "file", "blob"}
	if !urlScheme.MatchString(scheme) || slices.Contains(browserSchemes, scheme) {
		return errors.New("is not an app's own scheme; write it in lower case and without ://, like com.example.app")
	}
	return nil
}

// issuers are all who vouch for callers: those of JWTs, and the login's provider.
func (a *Auth) issuers() []Issuer {
	if a.Login == nil {
		return a.JWT
	}
	return append(slices.Clip(a.JWT), a.Login.Provider)
}

// checkLogin checks the login against public_url and the other issuers.
func (c *Config) checkLogin(v value) {
	if c.Auth.Login == nil {
		return
	}
	auth, _ := v.get("auth")
	login, _ := auth.get("login")
	switch {
	case c.PublicURL == "" && !v.r.opts.NoListener && !onLoopback(c.Listen):
		login.errorf(`needs "public_url", which is where the provider sends people back to; add it`)
	case c.PublicURL != "" && checkKeySource(c.PublicURL) != nil:
		login.errorf(`needs an https "public_url", since codes and tokens travel to it`)
	}
	names := map[string]bool{}
	anyTenant := false
	for _, i := range c.Auth.issuers() {
		names[i.Issuer] = true
		anyTenant = anyTenant || len(i.Tenants) == 0
	}
	if len(names) > 1 && anyTenant {
		login.errorf(`is one of several issuers; give each "tenants", those that it may vouch for`)
	}
}
