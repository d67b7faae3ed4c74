package credentials

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/mcpgateway/mcp-gateway/internal/oauthquirk"
	"github.com/mcpgateway/mcp-gateway/internal/weburl"
)

// sameIssuer ignores a final slash, since both spellings have their metadata at one URL (RFC 8414 §3.1).
func sameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

func sameOrigin(a, b string) bool {
	first, errFirst := url.Parse(a)
	second, errSecond := url.Parse(b)
	return errFirst == nil && errSecond == nil && weburl.SameOrigin(first, second)
}

// findIssuer returns the metadata of the issuer to use, among those that a server lists.
func (s *Server) findIssuer(ctx context.Context, listed []string) (*oauthex.AuthServerMeta, error) {
	configured := s.config.Credentials.OAuth.Issuer
	if configured == "" {
		return s.describeIssuer(ctx, listed[0])
	}
	if slices.ContainsFunc(listed, func(issuer string) bool { return sameIssuer(issuer, configured) }) {
		return s.describeIssuer(ctx, configured)
	}
	// The server may list the configured issuer under another name, whose metadata then says so.
	nearest := slices.IndexFunc(listed, func(issuer string) bool { return sameOrigin(issuer, configured) })
	alias := listed[max(nearest, 0)]
	described, err := s.fetchIssuer(ctx, alias)
	switch {
	case err != nil:
		return nil, fmt.Errorf("it names the issuer %.200q, and not the configured one: %w", alias, err)
	case sameIssuer(described.Issuer, configured) && sameOrigin(alias, configured):
		return described, s.checkIssuer(described, alias)
	case sameIssuer(described.Issuer, configured) || oauthquirk.NamesIssuer(described.Issuer, configured):
		// Only the configured issuer's own origin may say where the client's secret goes.
		return s.describeIssuer(ctx, configured)
	}
	return nil, fmt.Errorf("it names the issuer %.200q, and not the configured one", alias)
}

// describeIssuer returns an issuer's metadata, which must be its own. The configured
// issuer alone may call itself by another path on its origin.
func (s *Server) describeIssuer(ctx context.Context, issuer string) (*oauthex.AuthServerMeta, error) {
	described, err := s.fetchIssuer(ctx, issuer)
	if err != nil {
		return nil, err
	}
	isConfigured := issuer == s.config.Credentials.OAuth.Issuer
	if sameIssuer(described.Issuer, issuer) || isConfigured && sameOrigin(described.Issuer, issuer) {
		return described, s.checkIssuer(described, issuer)
	}
	return nil, fmt.Errorf(`the metadata of its issuer %.200q is that of %.200q; `+
		`if they are one, the operator can name it in "issuer"`, issuer, described.Issuer)
}

// fetchIssuer reads an authorization server's metadata, at the URLs of RFC 8414 and of OpenID Connect.
func (s *Server) fetchIssuer(ctx context.Context, issuer string) (*oauthex.AuthServerMeta, error) {
	origin, path := splitURL(issuer)
	var urls []string
	for _, place := range oauthquirk.MetadataPaths(path) {
		urls = append(urls, origin+place)
	}
	var described oauthex.AuthServerMeta
	found, err := s.oauthHTTP.firstDocument(ctx, urls, &described)
	if err == nil && !found {
		err = fmt.Errorf("its issuer %.200q publishes no metadata", issuer)
	}
	return &described, err
}

func (s *Server) checkIssuer(described *oauthex.AuthServerMeta, issuer string) error {
	methods := described.CodeChallengeMethodsSupported
	switch {
	case len(methods) == 0 && !s.config.Credentials.OAuth.AssumePKCE:
		return errors.New(`its issuer does not advertise PKCE; if it has S256 all the same, as Entra does, ` +
			`the operator can set "assume_pkce"`)
	case len(methods) > 0 && !slices.Contains(methods, "S256"):
		return errors.New("its issuer does not offer PKCE with S256")
	}
	// A browser goes there. Plain HTTP is for an issuer that was itself allowed to use it.
	at := described.AuthorizationEndpoint
	if origin, _ := splitURL(at); !strings.HasPrefix(origin, "https://") && !sameOrigin(at, issuer) {
		return errors.New("its issuer's authorization endpoint is not an https URL")
	}
	return nil
}
