package credentials

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/oauthquirk"
	"github.com/mcpgateway/mcp-gateway/internal/safefetch"
	"github.com/mcpgateway/mcp-gateway/internal/weburl"
	"github.com/mcpgateway/mcp-gateway/upstream"
)

const (
	// fetchTimeout and maxFetched bound each request for metadata, a registration or a token.
	fetchTimeout = 10 * time.Second
	maxFetched   = 1 << 20
	maxToken     = 16 << 10
)

// oauthHTTP makes one server's requests for metadata, registrations and tokens. An origin in the
// config is trusted. Any other was learned from a server, so it must be public and use HTTPS.
type oauthHTTP struct {
	client *http.Client
	// trusted has the transport for each such origin.
	trusted map[string]http.RoundTripper
	guarded http.RoundTripper
}

func newOAuthHTTP(cfg config.Server, options upstream.Options) (*oauthHTTP, error) {
	direct, err := upstream.HTTPTransport(cfg)
	if err != nil {
		return nil, fmt.Errorf("upstream %q: %w", cfg.Name, err)
	}
	certificate, err := upstream.ClientCertOf(cfg, options)
	if err != nil {
		return nil, fmt.Errorf("upstream %q: %w", cfg.Name, err)
	}
	direct.DisableKeepAlives = true // these requests are rare, and so there is nothing to close
	configured := []string{cfg.URL}
	guard := safefetch.Options{TLS: direct.TLSClientConfig, Proxy: direct.Proxy, MaxBody: maxFetched, Timeout: fetchTimeout}
	c := cfg.Credentials
	switch {
	case c.ClientCredentials != nil:
		configured = append(configured, c.ClientCredentials.TokenURL)
	case c.TokenExchange != nil:
		configured = append(configured, c.TokenExchange.TokenURL)
	case c.OAuth != nil:
		configured = append(configured, c.OAuth.Issuer)
		guard.Allow = c.OAuth.AllowHosts
	}
	w := &oauthHTTP{trusted: map[string]http.RoundTripper{}, guarded: safefetch.New(guard).Transport}
	for _, text := range configured {
		if u, err := url.Parse(text); err == nil && u.Host != "" {
			w.trusted[weburl.Origin(u)] = direct
		}
	}
	if own, err := url.Parse(cfg.URL); err == nil && certificate != nil {
		w.trusted[weburl.Origin(own)] = upstream.WithClientCert(direct, own, certificate)
	}
	// A redirect would take a secret, or our trust, somewhere that nobody named.
	w.client = &http.Client{Transport: w, Timeout: fetchTimeout, CheckRedirect: weburl.NoRedirects}
	return w, nil
}

// RoundTrip implements http.RoundTripper.
func (w *oauthHTTP) RoundTrip(r *http.Request) (*http.Response, error) {
	if direct := w.trusted[weburl.Origin(r.URL)]; direct != nil {
		return direct.RoundTrip(r)
	}
	return w.guarded.RoundTrip(r)
}

// firstDocument reads the first of some JSON documents that exists.
func (w *oauthHTTP) firstDocument(ctx context.Context, urls []string, into any) (found bool, err error) {
	for _, at := range urls {
		found, err = w.document(ctx, at, into)
		if found || err != nil {
			break
		}
	}
	return found, err
}

func (w *oauthHTTP) document(ctx context.Context, at string, into any) (found bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, at, nil)
	if err != nil {
		return false, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := w.client.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError {
		return false, fmt.Errorf("%.200s answered HTTP %d", at, response.StatusCode)
	}
	// Many sites answer any path with their home page.
	if response.StatusCode != http.StatusOK || strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		return false, nil
	}
	if json.NewDecoder(http.MaxBytesReader(nil, response.Body, maxFetched)).Decode(into) != nil {
		return false, fmt.Errorf("%.200s is not valid metadata", at)
	}
	return true, nil
}

// client is the gateway as an authorization server knows it.
type client struct {
	ID, Secret string
	// InForm sends the secret in the form, and not by HTTP Basic.
	InForm bool
}

func (c client) style() oauth2.AuthStyle {
	if c.InForm || c.Secret == "" {
		return oauth2.AuthStyleInParams
	}
	return oauth2.AuthStyleInHeader
}

// grantError is a token endpoint's refusal. The rest of what it says may quote a secret.
type grantError struct {
	// code is its error code, or else its status.
	code string
	// dead reports that the code or refresh token will never work again.
	dead bool
}

func (e grantError) Error() string { return "its token endpoint answered " + e.code }

var (
	errorCode = regexp.MustCompile(`^[a-z_]{1,40}$`)
	tokenText = regexp.MustCompile(`^[!-~]+$`)
)

// requestToken makes any grant. Of the library's clients, only this one lets a refresh carry a resource.
func (w *oauthHTTP) requestToken(
	ctx context.Context, endpoint string, as client, form url.Values,
) (*oauth2.Token, error) {
	if form.Get("resource") == "" {
		form.Del("resource")
	}
	grant := clientcredentials.Config{
		ClientID: as.ID, ClientSecret: as.Secret, AuthStyle: as.style(), TokenURL: endpoint, EndpointParams: form,
	}
	via := *w.client
	if form.Get("grant_type") == "authorization_code" || form.Has("refresh_token") {
		via.Transport = userTokens{w}
	}
	t, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, &via))
	refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
	failure, unreached := errors.AsType[*url.Error](err)
	switch {
	case refused && errorCode.MatchString(refusal.ErrorCode):
		return nil, grantError{refusal.ErrorCode, oauthquirk.DeadGrant(err)}
	case refused:
		return nil, grantError{fmt.Sprint("HTTP ", refusal.Response.StatusCode), oauthquirk.DeadGrant(err)}
	case unreached:
		return nil, upstream.Detailed(errors.New("its token endpoint was not reached"), failure.Err.Error())
	case err != nil || !usableBearer(t):
		return nil, errors.New("its token endpoint gave no usable bearer token")
	}
	return t, nil
}

// userTokens shows the OAuth library only the part of a response that holds the person's own token.
type userTokens struct{ next http.RoundTripper }

// RoundTrip implements http.RoundTripper.
func (u userTokens) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := u.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxFetched))
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(oauthquirk.UserTokenResponse(body)))
	return response, nil
}

func usableBearer(t *oauth2.Token) bool {
	return oauthquirk.IsBearer(t.TokenType) && tokenText.MatchString(t.AccessToken) &&
		len(t.AccessToken) <= maxToken && len(t.RefreshToken) <= maxToken
}

// revoke tells an authorization server that a token is no longer wanted (RFC 7009).
func (w *oauthHTTP) revoke(ctx context.Context, endpoint string, as client, token string) error {
	form := url.Values{"token": {token}}
	basic := as.style() == oauth2.AuthStyleInHeader
	if !basic {
		form.Set("client_id", as.ID)
		if as.Secret != "" {
			form.Set("client_secret", as.Secret)
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if basic {
		request.SetBasicAuth(url.QueryEscape(as.ID), url.QueryEscape(as.Secret))
	}
	response, err := w.client.Do(request)
	if err != nil {
		return err
	}
	response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("HTTP %d", response.StatusCode)
	}
	return nil
}
