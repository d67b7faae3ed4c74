package login

import (
	"net/url"
	"strings"

	"github.com/mcpgateway/mcp-gateway/auth"
	"github.com/mcpgateway/mcp-gateway/internal/page"
	"github.com/mcpgateway/mcp-gateway/internal/weburl"
)

// readResource returns what a resource parameter (RFC 8707) asks for.
// A client that sends none gets the MCP endpoints, and never the admin's.
func readResource(resource string, site page.Site) (audience auth.Audience, tenant string, err error) {
	if resource == "" {
		return auth.Audience{}, "", nil
	}
	audience, err = audienceOf(resource, site)
	if err != nil || audience.Admin {
		return audience, "", err
	}
	return audience, parseURL(resource).Query().Get("tenant"), nil
}

// checkResource refuses a request for tokens that names another resource than g's.
func (g *grant) checkResource(resource string, site page.Site) error {
	if resource == "" {
		return nil
	}
	audience, tenant, err := readResource(resource, site)
	if err != nil || audience != g.Audience || tenant != "" && g.Tenant != "" && tenant != g.Tenant {
		return refuse("invalid_target", "The resource is not the one that was allowed.")
	}
	return nil
}

// audienceOf returns the endpoint that a resource names, if it is one of the site's.
func audienceOf(resource string, site page.Site) (auth.Audience, error) {
	unknown := refuse("invalid_target", "The resource parameter must be the URL of one of this gateway's endpoints, such as "+string(site)+"/mcp.")
	u := parseURL(resource)
	own, err := url.Parse(string(site))
	if u == nil || err != nil || !weburl.SameOrigin(u, own) {
		return auth.Audience{}, unknown
	}
	audience := auth.Audience{Server: u.Query().Get("server"), Agent: u.Query().Get("agent")}
	path, inside := strings.CutPrefix(strings.TrimSuffix(u.Path, "/"), own.Path)
	parts := strings.Split(path, "/")
	switch {
	case !inside || parts[0] != "" || strings.Contains(u.Path, "//"):
		return auth.Audience{}, unknown
	case path == "" || path == "/mcp" || path == "/sse": // only the query narrows these
	case path == "/admin" || path == "/admin/mcp":
		audience = auth.Audience{Admin: true}
	case len(parts) == 3 && parts[1] == "mcp":
		audience.Server = parts[2]
	case len(parts) == 4 && parts[1] == "agents" && parts[3] == "mcp":
		audience.Agent = parts[2]
	default:
		return auth.Audience{}, unknown
	}
	return audience, nil
}
