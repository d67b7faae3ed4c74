package edge

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/internal/httpclient"
	"github.com/mcpgateway/mcp-gateway/internal/weburl"
)

// origins are the foreign pages that may call: the cors setting.
type origins struct {
	patterns []originPattern
	all      bool
	// local allows pages on this machine. With open access "*" means only that, since no key protects the tools.
	local bool
}

type originPattern struct {
	scheme string
	// address is a host and port. For "*.example.com" it is the suffix ".example.com:443".
	address  string
	wildcard bool
}

func newOrigins(entries []string, open bool) (o origins, err error) {
	for _, entry := range entries {
		if entry == "*" {
			o.all = !open
			o.local = open
			continue
		}
		text := strings.TrimSuffix(entry, "/")
		if !strings.Contains(text, "://") {
			text = "https://" + text
		}
		u := parseOrigin(text)
		if u == nil || strings.Contains(strings.TrimPrefix(u.Host, "*."), "*") {
			return o, fmt.Errorf(
				"cors: %q is not an origin; write it like https://app.example.com or *.example.com", entry)
		}
		address, wildcard := strings.CutPrefix(httpclient.Address(u), "*")
		o.patterns = append(o.patterns, originPattern{u.Scheme, address, wildcard})
	}
	return o, nil
}

func (o origins) allow(origin string) bool {
	page := parseOrigin(origin)
	if page == nil {
		return false
	}
	if o.all {
		return true
	}
	if o.local && isWebPage(page) && weburl.IsLoopback(page.Hostname()) {
		return true
	}
	address := httpclient.Address(page)
	return slices.ContainsFunc(o.patterns, func(p originPattern) bool {
		if p.wildcard {
			return p.scheme == page.Scheme && strings.HasSuffix(address, p.address)
		}
		return p.scheme == page.Scheme && p.address == address
	})
}

// parseOrigin accepts exactly a scheme and a host. It returns nil for anything else, including "null".
func parseOrigin(text string) *url.URL {
	if text == "" {
		return nil // Most requests have no origin, and parsing would allocate.
	}
	text = strings.ToLower(text)
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || text != u.Scheme+"://"+u.Host {
		return nil
	}
	return u
}

// isWebPage is false for other kinds of origin, such as a browser extension.
func isWebPage(page *url.URL) bool { return page.Scheme == "http" || page.Scheme == "https" }
