package config

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/mcpgateway/mcp-gateway/internal/tree"
)

// Credentials says how the gateway proves itself, or its caller, to a server.
// At most one of its pointers is set.
type Credentials struct {
	ClientCredentials *TokenClient
	TokenExchange     *TokenClient
	SignedJWT         *SignedJWT
	OAuth             *UserOAuth
	APIKey            *UserKey
	// IdentityHeaders gives, for each header, the fact about the caller that it carries.
	IdentityHeaders map[string]string
}

// Personal reports whether each user connects an account of their own.
func (c *Credentials) Personal() bool { return c != nil && (c.OAuth != nil || c.APIKey != nil) }

// PerCaller reports whether what the server is sent depends on the caller.
func (c *Credentials) PerCaller() bool {
	return c.ClientCredentials == nil || len(c.IdentityHeaders) > 0
}

// TokenHeader returns the header that carries the token or key, or "" if there is none.
func (c *Credentials) TokenHeader() string {
	switch {
	case c.SignedJWT != nil:
		return cmp.Or(c.SignedJWT.Header, authorization)
	case c.APIKey != nil:
		return cmp.Or(c.APIKey.Header, authorization)
	case c.ClientCredentials != nil || c.TokenExchange != nil || c.OAuth != nil:
		return authorization
	}
	return ""
}

const authorization = "Authorization"

// TokenClient is the gateway as the client of a token endpoint.
type TokenClient struct {
	TokenURL, ClientID, ClientSecret string
	// ClientAuth is "post" to send the secret in the form, and not by HTTP Basic.
	ClientAuth         string
	Scopes             []string
	Audience, Resource string
}

// SignedJWT is a token about the caller that the gateway signs.
type SignedJWT struct {
	Audience, Header string
	Lifetime         time.Duration
}

// UserOAuth has each user authorize the gateway at the server's authorization server.
type UserOAuth struct {
	Issuer, ClientID, ClientSecret string
	Scopes                         []string
	// Resource replaces the one that the server names, or is NoResource.
	Resource string
	// AssumePKCE accepts an issuer whose metadata is silent on PKCE.
	AssumePKCE bool
	// ClientMetadataURL replaces the URL of the gateway's own document, or is NoClientMetadata.
	ClientMetadataURL string
	// AllowHosts may be fetched from though they are private, or have no HTTPS.
	AllowHosts []string
	Delivery
}

// NoResource is the Resource for an issuer that refuses that parameter.
const NoResource = "none"

// NoClientMetadata is the ClientMetadataURL of a gateway that authorization servers cannot reach.
const NoClientMetadata = "none"

// UserKey has each user enter an API key on a page.
type UserKey struct {
	Header, Prefix, Help string
	Delivery
}

// Delivery says how a command gets its user's key or token.
type Delivery struct {
	// Env names the variable that carries it.
	Env string
	// Hosts, if there are any, are the only ones that get it. The process gets a stand-in.
	Hosts []string
}

// Delivery returns the zero Delivery unless each user connects an account of their own.
func (c *Credentials) Delivery() Delivery {
	switch {
	case !c.Personal():
		return Delivery{}
	case c.APIKey != nil:
		return c.APIKey.Delivery
	}
	return c.OAuth.Delivery
}

// credentialFields has the "credentials" key of a server with a URL or a command, and of HTTP tools.
func (s *serverEntry) credentialFields() []field {
	return []field{{"credentials", parent,
		"How the gateway proves itself or its caller to the server, beyond fixed headers.",
		into(&s.Credentials, pointerTo(record((*Credentials).fields, s.checkCredentialKinds)))}}
}

func (c *Credentials) fields() []field {
	client := pointerTo(record((*TokenClient).fields, nil, "token_url", "client_id"))
	return []field{
		{"client_credentials", parent, "One token for all callers, from the client credentials grant.",
			into(&c.ClientCredentials, client)},
		{"token_exchange", parent, "A token for each caller, in exchange for the JWT that they presented (RFC 8693).",
			into(&c.TokenExchange, client)},
		{"signed_jwt", parent, "A short-lived JWT about the caller, which the gateway signs.",
			into(&c.SignedJWT, pointerTo(record((*SignedJWT).fields, nil)))},
		{"oauth", parent,
			"Each user connects their own account by OAuth. {} is enough where the server lets clients register.",
			into(&c.OAuth, pointerTo(record((*UserOAuth).fields, (*UserOAuth).check)))},
		{"api_key", parent, "Each user enters their own API key on a page.",
			into(&c.APIKey, pointerTo(record((*UserKey).fields, nil)))},
		{"identity_headers", visible,
			"Headers that say who is calling, each with the fact that it carries. Goes with any other kind.",
			into(&c.IdentityHeaders, mapOf("header",
				oneOf("id", "name", "tenant", "issuer", "subject", "groups", "scopes")))},
	}
}

func (s *serverEntry) checkCredentialKinds(c *Credentials, v value) {
	kinds := len(v.Children)
	if v.Child("identity_headers") != nil {
		kinds--
	}
	if kinds > 1 || kinds == 0 && len(c.IdentityHeaders) == 0 {
		v.errorf("needs exactly one of client_credentials, token_exchange, signed_jwt, oauth and api_key, or identity_headers, or both")
	}
	if s.Command != "" {
		s.checkCommandCredentials(c, v)
		return
	}
	if d := c.Delivery(); d.Env != "" || len(d.Hosts) > 0 {
		v.errorf(`has "env" or "hosts", which apply only to a server with a "command"; remove them`)
	}
	if s.HTTPTools != nil {
		s.checkHTTPToolCredentials(c, v)
	}
	s.checkCredentialHeaders(c, v)
}

func (s *serverEntry) checkCommandCredentials(c *Credentials, v value) {
	if !c.Personal() || len(c.IdentityHeaders) > 0 {
		v.errorf(`can be only api_key or oauth for a command; put a secret that all callers share in "env"`)
		return
	}
	name := c.Delivery().Env
	_, taken := s.Env[name]
	switch {
	case name == "":
		v.errorf(`has no "env" under api_key or oauth; add the variable from which the command reads its user's secret`)
	case taken:
		v.errorf(`sets the variable %s, which this server's "env" or "envFile" sets too; keep one of them`,
			tree.QuoteKey(name))
	case c.APIKey != nil && (c.APIKey.Header != "" || c.APIKey.Prefix != ""):
		v.errorf(`has a "header" or "prefix", but a command gets the key as it is, in a variable; remove them`)
	}
	c.requireIssuer(v)
}

func (s *serverEntry) checkHTTPToolCredentials(c *Credentials, v value) {
	if s.URL == "" {
		v.errorf(`needs the server's "url", so that no document decides where a secret goes; add it`)
	}
	c.requireIssuer(v)
}

// requireIssuer is for what is not an MCP server at a URL, since only that names its own issuer.
func (c *Credentials) requireIssuer(v value) {
	if c.OAuth != nil && c.OAuth.Issuer == "" {
		v.errorf(`has no "issuer" under oauth, which this kind of server cannot name itself; add it`)
	}
}

func (s *serverEntry) checkCredentialHeaders(c *Credentials, v value) {
	taken := slices.Collect(maps.Keys(s.Headers))
	if u := parseURL(s.URL, "http", "https"); u != nil && u.User != nil {
		taken = append(taken, authorization)
	}
	own := slices.Sorted(maps.Keys(c.IdentityHeaders))
	if header := c.TokenHeader(); header != "" {
		own = append(own, header)
	}
	for _, header := range own {
		if err := checkCredentialHeader(header); err != nil {
			v.errorf("names the header %s, which %v", tree.QuoteKey(header), err)
		} else if slices.ContainsFunc(taken, func(other string) bool { return strings.EqualFold(other, header) }) {
			v.errorf("sets the header %s, which this server gets in another way too; keep one of them", tree.QuoteKey(header))
		}
		taken = append(taken, header)
	}
}

func checkCredentialHeader(name string) error {
	if !httpguts.ValidHeaderFieldName(name) {
		return errors.New("is not a valid name; write it like X-User")
	}
	// A client may set Mcp-Param headers and the trace context, so those prove nothing.
	name = strings.ToLower(name)
	reserved := []string{"host", "accept", "connection", "transfer-encoding", "user-agent",
		"last-event-id", "traceparent", "tracestate", "baggage"}
	if strings.HasPrefix(name, "mcp-") || strings.HasPrefix(name, "content-") || slices.Contains(reserved, name) {
		return errors.New("is the protocol's own; choose another")
	}
	return nil
}

func (c *TokenClient) fields() []field {
	return []field{
		{"token_url", urlVisible, "The token endpoint.", into(&c.TokenURL, serverURL)},
		{"client_id", visible, "The gateway's client id there.", into(&c.ClientID, nonEmptyText)},
		{"client_secret", hidden, "Its secret.", into(&c.ClientSecret, nonEmptyText)},
		{"client_auth", visible, "Whether the secret goes by HTTP Basic or in the form. Default: basic.",
			into(&c.ClientAuth, oneOf("basic", "post"))},
		{"scopes", visible, "The scopes to ask for.", into(&c.Scopes, oneOrList(checked(checkScope)))},
		{"audience", visible, "The audience parameter. Default: none.", into(&c.Audience, nonEmptyText)},
		{"resource", urlVisible, `The resource parameter, or "none". Default: the server's URL.`,
			into(&c.Resource, nonEmptyText)},
	}
}

func (j *SignedJWT) fields() []field {
	lifetime := quoted(duration.schema, func(text string) (time.Duration, error) {
		d, err := parseDuration(text)
		if err == nil && (d < 10*time.Second || d > time.Hour) {
			err = errors.New("use a duration from 10s to 1h")
		}
		return d, err
	})
	return []field{
		{"audience", visible, "The aud claim. Default: the server's URL.", into(&j.Audience, nonEmptyText)},
		{"header", visible, "The header that carries it. Default: Authorization, after Bearer.",
			into(&j.Header, nonEmptyText)},
		{"lifetime", visible, "How long each token is good for, from 10s to 1h. Default: 5m.",
			into(&j.Lifetime, lifetime)},
	}
}

func (o *UserOAuth) fields() []field {
	return append([]field{
		{"issuer", urlVisible,
			"The one authorization server that is accepted. Default: the first that the server names.",
			into(&o.Issuer, serverURL)},
		{"client_id", visible, "A client that is already registered there. Needs issuer.",
			into(&o.ClientID, nonEmptyText)},
		{"client_secret", hidden, "That client's secret.", into(&o.ClientSecret, nonEmptyText)},
		{"scopes", visible, "The scopes to ask for first. Default: those that the server names.",
			into(&o.Scopes, oneOrList(checked(checkScope)))},
		{"resource", urlVisible, `The resource parameter, or "none". Needs issuer. Default: the one that the server names.`,
			into(&o.Resource, nonEmptyText)},
		{"assume_pkce", visible, "Says that the issuer has PKCE with S256, though its metadata is silent. Needs issuer.",
			into(&o.AssumePKCE, boolean)},
		{"client_metadata_url", urlVisible,
			`Where the client ID metadata document is published, or "none". Default: under public_url, if that is https.`,
			into(&o.ClientMetadataURL, checked(checkClientMetadataURL))},
		{"allow_hosts", visible,
			"Hosts, with or without a port, that the server may point to though they are private or have no HTTPS.",
			into(&o.AllowHosts, oneOrList(checked(checkHostAndPort)))},
	}, o.Delivery.fields()...)
}

func (o *UserOAuth) check(v value) {
	switch {
	case o.ClientID != "" && o.Issuer == "":
		v.errorf(`has a "client_id" but no "issuer"; add the one that it is registered with, so that no other is given it`)
	case (o.Resource != "" || o.AssumePKCE) && o.Issuer == "":
		v.errorf(`has "resource" or "assume_pkce" but no "issuer"; add the one issuer that needs it`)
	case o.ClientSecret != "" && o.ClientID == "":
		v.errorf(`has a "client_secret" but no "client_id"; add it`)
	}
}

func checkClientMetadataURL(text string) error {
	if u := parseURL(text, "https"); text != NoClientMetadata && (u == nil || len(u.Path) < 2) {
		return errors.New(`is not an https URL with a path; write it like https://example.com/client.json, or "none"`)
	}
	return nil
}

func checkHostAndPort(text string) error {
	if host, port, err := net.SplitHostPort(text); err == nil && strings.Trim(port, "0123456789") == "" {
		text = host
	}
	if _, err := parseAllowedHost(text); err != nil {
		return errors.New("is not a host; write it like login.example.com, *.example.com or 10.0.0.5:8443")
	}
	return nil
}

func (k *UserKey) fields() []field {
	return append([]field{
		{"header", visible, "The header that carries the key. Default: Authorization.", into(&k.Header, nonEmptyText)},
		{"prefix", visible, "The word that goes before the key. Default: Bearer in Authorization, and else none.",
			into(&k.Prefix, headerValue)},
		{"help", visible, "Tells users, on the page, where to get their key.", into(&k.Help, nonEmptyText)},
	}, k.Delivery.fields()...)
}

func (d *Delivery) fields() []field {
	return []field{
		{"env", visible,
			"The variable in which a command gets its user's key or token. A command needs it, and its own env " +
				"must not set it.",
			into(&d.Env, checked(checkVariableName))},
		{"hosts", visible,
			"The only hosts that get the secret, each as host, host:port or *.domain. The command then holds a " +
				"placeholder, and never the secret.",
			into(&d.Hosts, atLeastOne(oneOrList(checked(checkHostAndPort))))},
	}
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func checkVariableName(text string) error {
	if !variableName.MatchString(text) {
		return errors.New("is not the name of a variable; write it like TRACKER_TOKEN, with no ${}")
	}
	return nil
}

// checkCredentials requires public_url where users connect their own accounts.
func (c *Config) checkCredentials(v value) {
	for _, s := range c.Servers {
		if s.Credentials.Personal() && c.PublicURL == "" && !onLoopback(c.Listen) && !v.r.opts.NoListener {
			v.errorf(`has no "public_url", where the users of server %q would connect their accounts; add it`, s.Name)
		}
	}
}
