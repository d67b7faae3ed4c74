package credentials

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/weburl"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

// authority is a server's authorization server, and what the server wants asked of it.
type authority struct {
	*oauthex.AuthServerMeta
	// name is the issuer as accounts record it: the configured one, or else as its metadata has it.
	name     string
	resource string
	scopes   []string
}

// discover is done anew for each connection, so that a server can move to another issuer.
func (s *Server) discover(ctx context.Context) (*authority, error) {
	o := s.config.Credentials.OAuth
	found := new(authority)
	issuers := []string{o.Issuer}
	// Only an MCP server describes itself. Some issuers refuse a resource that they do not know, so no other names one.
	if s.config.Command == "" && s.config.HTTPTools == nil {
		challenge, err := s.fetchChallenge(ctx)
		if err != nil {
			return nil, err
		}
		described, err := s.describeResource(ctx, challenge["resource_metadata"])
		if err != nil {
			return nil, err
		}
		issuers = described.AuthorizationServers
		found.resource = described.Resource
		found.scopes = strings.Fields(challenge["scope"])
		if len(found.scopes) == 0 {
			found.scopes = described.ScopesSupported
		}
	}
	found.resource = resourceParameter(o.Resource, found.resource)
	var err error
	found.AuthServerMeta, err = s.findIssuer(ctx, issuers)
	if err != nil {
		return nil, err
	}
	found.name = cmp.Or(o.Issuer, found.Issuer)
	return found, nil
}

// resourceParameter returns the resource to name to an issuer, or "" for none.
func resourceParameter(configured, otherwise string) string {
	if configured == config.NoResource {
		return ""
	}
	return cmp.Or(configured, otherwise)
}

// fetchChallenge returns the server's challenge to a request with no token. Some refuse
// only a call, so the second try is one, of no tool.
func (s *Server) fetchChallenge(ctx context.Context) (map[string]string, error) {
	for _, method := range []string{wire.Kinds[wire.Tools].List, wire.CallTool} {
		status, header, err := s.probe(ctx, method, nil)
		if err != nil {
			return nil, err
		}
		if status == http.StatusUnauthorized {
			return bearerChallenge(header.Values("WWW-Authenticate")), nil
		}
	}
	return nil, nil
}

// plainGet stands for the method of a probe that is not MCP.
const plainGet = ""

// probe sends the server's URL an MCP request with no parameters, outside any session.
func (s *Server) probe(ctx context.Context, method string, credentials []wire.Header) (int, http.Header, error) {
	verb, body := http.MethodGet, ""
	if method != plainGet {
		verb, body = http.MethodPost, wire.NewRequest(wire.Int(1), method, wire.Object()).String()
	}
	request, err := http.NewRequestWithContext(ctx, verb, s.config.URL, strings.NewReader(body))
	if err != nil {
		return 0, nil, errors.New("its url is not valid")
	}
	for name, value := range s.config.Headers {
		request.Header.Set(name, value)
	}
	for _, header := range credentials {
		request.Header.Set(header.Name, header.Value)
	}
	request.Host = request.Header.Get("Host")
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	response, err := s.oauthHTTP.client.Do(request)
	if err != nil {
		// Unwrap leaves out the URL, which may hold a secret.
		return 0, nil, fmt.Errorf("it was not reached: %w", errors.Unwrap(err))
	}
	response.Body.Close()
	return response.StatusCode, response.Header, nil
}

// describeResource reads the server's metadata (RFC 9728). What it returns names at least one issuer.
func (s *Server) describeResource(ctx context.Context, named string) (*oauthex.ProtectedResourceMetadata, error) {
	const wellKnown = "/.well-known/oauth-protected-resource"
	own := resourceOf(s.config)
	origin, path := splitURL(own)
	urls := slices.Compact([]string{origin + wellKnown + path, origin + wellKnown})
	if named != "" {
		urls = []string{named}
	}
	var described oauthex.ProtectedResourceMetadata
	found, err := s.oauthHTTP.firstDocument(ctx, urls, &described)
	switch {
	case err != nil:
		return nil, err
	case !found && named != "":
		return nil, fmt.Errorf("its metadata is not at %.200q, where it points", named)
	case !found: // a server of 2025-03-26 is its own issuer
		described.Resource = own
		described.AuthorizationServers = []string{cmp.Or(s.config.Credentials.OAuth.Issuer, origin)}
	case !covers(described.Resource, own) && !s.isConfiguredResource(described.Resource):
		// Else one server could have us fetch it the user's token for another.
		return nil, fmt.Errorf("its metadata is that of another resource, %.200q", described.Resource)
	case len(described.AuthorizationServers) == 0:
		return nil, errors.New("its metadata names no authorization server")
	}
	return &described, nil
}

func (s *Server) isConfiguredResource(resource string) bool {
	return resource != "" && resource == resourceParameter(s.config.Credentials.OAuth.Resource, "")
}

// splitURL returns a URL's origin, and its path with no final slash.
func splitURL(text string) (origin, path string) {
	u, err := url.Parse(text)
	if err != nil {
		return "", ""
	}
	return u.Scheme + "://" + u.Host, strings.TrimSuffix(u.EscapedPath(), "/")
}

// covers reports whether a resource is the server's URL, or a folder above it.
func covers(resource, server string) bool {
	r, err := url.Parse(resource)
	s, _ := url.Parse(server)
	if err != nil || !weburl.SameOrigin(r, s) {
		return false
	}
	return strings.HasPrefix(s.Path+"/", strings.TrimSuffix(r.Path, "/")+"/")
}
