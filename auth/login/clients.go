package login

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/page"
	"github.com/mcpgateway/mcp-gateway/internal/weburl"
)

const (
	clientPrefix = "mcpc_"
	maxClientID  = 2048
	maxURL       = 512
	maxName      = 80
)

// client is what the gateway keeps of a client's metadata (RFC 7591 §2).
type client struct {
	Name      string   `json:"client_name,omitempty"`
	Redirects []string `json:"redirect_uris"`
	// publisher is who vouches for it, such as the host of its metadata document.
	publisher string
}

var (
	errClient   = refuse("invalid_client", "The application is not registered here. Remove the gateway from it and add it again.")
	errRedirect = refuse("invalid_redirect_uri", "The application needs a redirect URI that is https, http on loopback, or of a scheme in auth.login.redirect_schemes.")
)

// serveRegister stores nothing: the id is the registration, sealed. Every client is a public one.
func (s *Server) serveRegister(w http.ResponseWriter, r *http.Request, _ page.Site) {
	var c client
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequest)).Decode(&c) != nil {
		s.writeError(w, r, refuse("invalid_client_metadata", "The body is not a client's metadata as JSON, or is too large."))
		return
	}
	c.Name = plainName(c.Name)
	asked := slices.Clone(c.Redirects)
	c.Redirects = slices.DeleteFunc(c.Redirects, func(uri string) bool { return s.parseRedirect(uri) == nil })
	if len(c.Redirects) == 0 {
		s.writeError(w, r, s.refuseRedirects(asked...))
		return
	}
	id := clientPrefix + s.seal(forClient, c, never)
	if len(id) > maxClientID {
		s.writeError(w, r, refuse("invalid_client_metadata", "The redirect URIs are too many or too long."))
		return
	}
	writeJSON(w, http.StatusCreated, map[string]any{
		"client_id": id, "client_id_issued_at": time.Now().Unix(), "client_name": c.Name, "redirect_uris": c.Redirects,
		"token_endpoint_auth_method": "none", "grant_types": grantTypes, "response_types": responseTypes,
	})
}

func (s *Server) findClient(r *http.Request, id string) (c client, err error) {
	for _, listed := range s.config.Clients {
		if listed.ID == id {
			return client{plainName(listed.Name), listed.Redirects, "Listed by this gateway's operator"}, nil
		}
	}
	if sealed, ok := strings.CutPrefix(id, clientPrefix); ok {
		if _, ok := s.unseal(forClient, sealed, &c); ok {
			return c, nil
		}
	} else if u := parseDocumentURL(id); u != nil {
		return s.findDocument(r, id, u.Host)
	}
	return c, errClient
}

func (s *Server) checkListedClients() error {
	ids := map[string]bool{}
	for _, listed := range s.config.Clients {
		if ids[listed.ID] {
			return fmt.Errorf("clients: %q is listed twice", listed.ID)
		}
		ids[listed.ID] = true
		for _, uri := range listed.Redirects {
			if s.parseRedirect(uri) == nil {
				return fmt.Errorf("clients: %q is not https, http on loopback, or of one of redirect_schemes", uri)
			}
		}
	}
	return nil
}

// refuseRedirects returns the refusal of unusable redirect URIs, with the setting that would allow one if there is any.
func (s *Server) refuseRedirects(uris ...string) error {
	for _, uri := range uris {
		u := parseURL(uri)
		if u == nil || len(u.Scheme) > maxName || config.CheckAppScheme(u.Scheme) != nil {
			continue
		}
		schemes := strings.Join(append(slices.Clone(s.config.RedirectSchemes), u.Scheme), ", ")
		return refuse("invalid_redirect_uri", "The application redirects to "+u.Scheme+"://, which this gateway does not "+
			"allow. If its operator trusts the application, they can add this line under auth.login: "+
			"redirect_schemes: ["+schemes+"]")
	}
	return errRedirect
}

// plainName drops what could hide or reorder the text around a name.
func plainName(name string) string {
	runes := slices.DeleteFunc([]rune(name), func(r rune) bool { return !unicode.IsPrint(r) })
	return strings.TrimSpace(string(runes[:min(len(runes), maxName)]))
}

// parseURL returns nil for a URL whose host a browser or a person could read differently from us.
func parseURL(text string) *url.URL {
	odd := func(r rune) bool { return r <= ' ' || r > '~' || r == '\\' || r == '#' }
	u, err := url.Parse(text)
	if err != nil || len(text) > maxURL || strings.ContainsFunc(text+u.Host, odd) || u.User != nil || u.Opaque != "" {
		return nil
	}
	return u
}

// secure reports whether nobody on the way can read what is sent to u.
func secure(u *url.URL) bool {
	return u.Scheme == "https" && u.Hostname() != "" || u.Scheme == "http" && weburl.IsLoopback(u.Hostname())
}

// parseRedirect returns nil for a URI to which no code may be sent.
func (s *Server) parseRedirect(text string) *url.URL {
	if u := parseURL(text); u != nil && (secure(u) || slices.Contains(s.config.RedirectSchemes, u.Scheme)) {
		return u
	}
	return nil
}

// redirectsTo compares text exactly, but for the port of a native app's loopback URI (RFC 8252 §7.3).
func (c client) redirectsTo(uri string) bool {
	return slices.ContainsFunc(c.Redirects, func(registered string) bool {
		return withoutPort(registered) == withoutPort(uri)
	})
}

func withoutPort(uri string) string {
	if u := parseURL(uri); u != nil && u.Scheme == "http" && weburl.IsLoopback(u.Hostname()) {
		return strings.Replace(uri, u.Host, u.Hostname(), 1)
	}
	return uri
}
