package auth

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/certs"
	"github.com/mcpgateway/mcp-gateway/internal/oauthquirk"
	"github.com/mcpgateway/mcp-gateway/internal/weburl"
)

const (
	maxDocument  = 1 << 20
	maxRedirects = 3
)

// remote fetches an issuer's keys, from jwks_url or from where its metadata says.
type remote struct {
	issuer, keysURL string
	client          *http.Client
}

func newRemote(source config.Issuer) (*remote, error) {
	transport, err := Transport(source)
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: transport, CheckRedirect: weburl.FollowRedirects(maxRedirects)}
	return &remote{issuer: source.Issuer, keysURL: source.JWKSURL, client: client}, nil
}

// Transport returns the HTTP transport for an issuer. It may reach any address, since the operator named it.
func Transport(source config.Issuer) (*http.Transport, error) {
	// Requests are far apart, so no connection is worth keeping.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if source.CAFile == "" {
		return transport, nil
	}
	pool, err := certs.SystemRootsWith(source.CAFile)
	if err != nil {
		return nil, err
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: pool}
	return transport, nil
}

func (r *remote) fetchKeys(ctx context.Context) ([]*signingKey, error) {
	address, err := r.findKeysURL(ctx)
	if err != nil {
		return nil, err
	}
	document, err := r.get(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("key set: %w", err)
	}
	return parseKeySet(document)
}

// findKeysURL returns jwks_url, or else reads the issuer's metadata.
// It tries OpenID Connect's address for that, and then the two of RFC 8414 (§3.1, §5).
func (r *remote) findKeysURL(ctx context.Context) (string, error) {
	if r.keysURL != "" {
		return r.keysURL, nil
	}
	u, err := url.Parse(r.issuer)
	if err != nil || u.Host == "" {
		return "", errors.New("the issuer is not a URL; set jwks_url")
	}
	origin := u.Scheme + "://" + u.Host
	path := strings.TrimSuffix(u.EscapedPath(), "/")
	var failures []error
	for _, place := range slices.Backward(oauthquirk.MetadataPaths(path)) {
		address, err := r.keysURLAt(ctx, origin+place, u.Scheme)
		if err == nil {
			return address, nil
		}
		failures = append(failures, fmt.Errorf("%s: %w", place, err))
	}
	return "", errors.Join(failures...)
}

func (r *remote) keysURLAt(ctx context.Context, address, scheme string) (string, error) {
	document, err := r.get(ctx, address)
	if err != nil {
		return "", err
	}
	var metadata struct {
		Issuer  string `json:"issuer"`
		KeysURL string `json:"jwks_uri"`
	}
	if err := json.Unmarshal(document, &metadata); err != nil {
		return "", errors.New("the answer is not an issuer's metadata")
	}
	switch {
	case metadata.Issuer != r.issuer:
		return "", fmt.Errorf("it names the issuer %.200q, which must match exactly", metadata.Issuer)
	case !strings.HasPrefix(metadata.KeysURL, "https://") && !strings.HasPrefix(metadata.KeysURL, scheme+"://"):
		return "", errors.New("its jwks_uri is missing or not https")
	}
	return metadata.KeysURL, nil
}

// get keeps the URL out of its errors, as its query may hold a secret.
func (r *remote) get(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, errors.New("the URL is malformed")
	}
	response, err := r.client.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // always a *url.Error
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("HTTP status %d", response.StatusCode)
	}
	document, err := io.ReadAll(io.LimitReader(response.Body, maxDocument+1))
	if len(document) > maxDocument {
		return nil, fmt.Errorf("the answer is over %d bytes", maxDocument)
	}
	return document, err
}
