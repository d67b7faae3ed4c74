package login

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/weburl"
)

const (
	providerTimeout     = 10 * time.Second
	providerConnections = 64
	maxProviderAnswer   = 256 << 10
	// keysEvery and keysBurst bound the fetches of the provider's keys that logout tokens, which anyone can send, cause.
	keysEvery = 10 * time.Second
	keysBurst = 3
)

var usualScopes = []string{oidc.ScopeOfflineAccess, "profile", "email"}

// provider is the gateway as a client of the company's OpenID Connect provider.
type provider struct {
	config            *config.Login
	client            *http.Client
	keepsAccessTokens bool

	known   atomic.Pointer[discovered]
	finding singleflight.Group
}

// discovered is the provider's metadata, kept until a reload.
type discovered struct {
	*oidc.Provider `json:"-"`
	KeysURL        string   `json:"jwks_uri"`
	Scopes         []string `json:"scopes_supported"`
	Methods        []string `json:"token_endpoint_auth_methods_supported"`
	Prompts        []string `json:"prompt_values_supported"`
	SendsIssuer    bool     `json:"authorization_response_iss_parameter_supported"`

	settings                 *config.Login
	verifier, logoutVerifier *oidc.IDTokenVerifier
}

func newProvider(settings *config.Login, transport *http.Transport, keepsAccessTokens bool) *provider {
	transport.MaxConnsPerHost = providerConnections
	return &provider{config: settings, keepsAccessTokens: keepsAccessTokens, client: &http.Client{
		Transport: bounded{transport}, Timeout: providerTimeout,
		CheckRedirect: weburl.NoRedirects,
	}}
}

// bounded limits the size of the provider's answers.
type bounded struct{ next http.RoundTripper }

func (b bounded) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := b.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxProviderAnswer)
	return response, nil
}

// rationed refuses requests beyond a rate.
type rationed struct {
	next    http.RoundTripper
	limiter *rate.Limiter
}

func (t rationed) RoundTrip(r *http.Request) (*http.Response, error) {
	if !t.limiter.Allow() {
		return nil, errBusy
	}
	return t.next.RoundTrip(r)
}

func (p *provider) newLogoutVerifier(ctx context.Context, found *oidc.Provider) *oidc.IDTokenVerifier {
	client := *p.client
	client.Transport = rationed{client.Transport, rate.NewLimiter(rate.Every(keysEvery), keysBurst)}
	settings := &oidc.Config{ClientID: p.config.ClientID, SkipExpiryCheck: true} // logout.check reads exp
	return found.VerifierContext(oidc.ClientContext(ctx, &client), settings)
}

// discover fetches the metadata on first use, so that the gateway starts while the provider is down.
func (p *provider) discover(ctx context.Context) (*discovered, error) {
	if d := p.known.Load(); d != nil {
		return d, nil
	}
	_, err, _ := p.finding.Do("", func() (any, error) {
		d, err := p.fetchMetadata(context.WithoutCancel(ctx))
		if err != nil {
			return nil, fmt.Errorf("the provider's metadata: %.300s", err.Error())
		}
		p.known.Store(d)
		return nil, nil
	})
	return p.known.Load(), err
}

func (p *provider) fetchMetadata(ctx context.Context) (*discovered, error) {
	found, err := oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.config.Provider.Issuer)
	if err != nil {
		return nil, err
	}
	verifier := found.Verifier(&oidc.Config{ClientID: p.config.ClientID})
	d := &discovered{Provider: found, settings: p.config, verifier: verifier}
	d.logoutVerifier = p.newLogoutVerifier(ctx, found)
	if err := found.Claims(d); err != nil {
		return nil, err
	}
	endpoints := []string{found.Endpoint().AuthURL, found.Endpoint().TokenURL, d.KeysURL}
	if found.UserInfoEndpoint() != "" {
		endpoints = append(endpoints, found.UserInfoEndpoint())
	}
	for _, endpoint := range endpoints {
		if u, err := url.Parse(endpoint); err != nil || !secure(u) {
			return nil, fmt.Errorf("the endpoint %q is not an https or loopback URL", endpoint)
		}
	}
	return d, nil
}

func (d *discovered) client(callback string) *oauth2.Config {
	// Left to find the style out, the library would send a single-use code or token twice.
	endpoint := d.Endpoint()
	endpoint.AuthStyle = oauth2.AuthStyleInHeader
	if d.Methods != nil && !slices.Contains(d.Methods, "client_secret_basic") {
		endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	scopes := d.settings.Scopes
	if scopes == nil {
		scopes = slices.DeleteFunc(slices.Clone(usualScopes), func(scope string) bool {
			return d.Scopes != nil && !slices.Contains(d.Scopes, scope)
		})
	}
	if !slices.Contains(scopes, oidc.ScopeOpenID) {
		scopes = append([]string{oidc.ScopeOpenID}, scopes...)
	}
	return &oauth2.Config{
		ClientID: d.settings.ClientID, ClientSecret: d.settings.ClientSecret,
		Endpoint: endpoint, RedirectURL: callback, Scopes: scopes,
	}
}

func (d *discovered) asksOfflineAccess() bool {
	return slices.Contains(d.client("").Scopes, oidc.ScopeOfflineAccess)
}

// oneTokenEach reports whether the provider is Dex, which keeps one refresh token for each person.
// Its metadata does not name it, but has these three paths.
func (d *discovered) oneTokenEach() bool {
	base := strings.TrimSuffix(d.settings.Provider.Issuer, "/")
	return d.Endpoint().AuthURL == base+"/auth" && d.Endpoint().TokenURL == base+"/token" && d.KeysURL == base+"/keys"
}
