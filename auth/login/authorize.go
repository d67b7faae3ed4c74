package login

import (
	_ "embed"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/mcpgateway/mcp-gateway/auth"
	"github.com/mcpgateway/mcp-gateway/internal/page"
	"github.com/mcpgateway/mcp-gateway/internal/weburl"
)

const (
	// stepLife is how long a person has to consent, and then to sign in.
	stepLife = 10 * time.Minute
	codeLife = 2 * time.Minute
	// maxSealedRequest leaves room for the rest of a cookie's 4,096 bytes.
	maxSealedRequest = 3400
)

var (
	//go:embed consent.html
	consentText string
	consentPage = page.New(consentText)

	s256 = regexp.MustCompile(`^[\w-]{43}$`)

	errTooLate = refuse("invalid_request",
		"This sign-in is over, has expired, or was begun in another browser. If you are not signed in, start it again.")
	errOtherRedirect = refuse("invalid_request",
		"The redirect_uri is not one that the application registered. Remove the gateway from it and add it again.")
)

// request is a client's authorization request, once it has been checked.
type request struct {
	// Client is the digest of its id.
	Client    string        `json:"client"`
	Name      string        `json:"name,omitempty"`
	Tenant    string        `json:"tenant,omitempty"`
	Redirect  string        `json:"redirect"`
	State     string        `json:"state,omitempty"`
	Challenge string        `json:"challenge"`
	Audience  auth.Audience `json:"audience,omitzero"`
}

// consent is what the page shows.
type consent struct {
	Name, Publisher, Tenant string
	// Destination is where the code will go, and Local says that this is the person's own computer.
	Destination string
	Local       bool
	Audience    auth.Audience
	Provider    string
	Request     string
}

// serveAuthorize shows the consent page every time, before the person goes to the provider. The provider
// knows only the gateway, so it would let any client through on an earlier consent.
// An error is never sent to the redirect URI, since anyone can register one.
func (s *Server) serveAuthorize(w http.ResponseWriter, r *http.Request, site page.Site) {
	c, req, err := s.readRequest(r, site)
	if err != nil {
		s.showError(w, r, site, err)
		return
	}
	sealed := s.seal(forConsent, req, time.Now().Add(stepLife))
	shown := consent{Name: c.Name, Publisher: c.publisher, Tenant: req.Tenant, Audience: req.Audience, Request: sealed}
	if len(shown.Request) > maxSealedRequest {
		s.showError(w, r, site, refuse("invalid_request", "The application's state parameter is too long."))
		return
	}
	to := parseURL(req.Redirect)
	shown.Destination = destinationOf(req.Redirect)
	shown.Local = weburl.IsLoopback(to.Hostname()) || !secure(to)
	if provider, err := url.Parse(s.config.Provider.Issuer); err == nil {
		shown.Provider = provider.Host
	}
	site.Render(w, r, http.StatusOK, consentPage, "Allow this application?", shown)
}

// destinationOf returns what people are told of a redirect URI that has been checked.
func destinationOf(redirect string) string {
	to := parseURL(redirect)
	if !secure(to) { // an application's own scheme
		return to.Scheme + "://" + to.Host
	}
	return to.Host
}

func (s *Server) readRequest(r *http.Request, site page.Site) (c client, req request, err error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil || repeats(query) {
		return c, req, errRepeated
	}
	req = request{
		Client:    digest(query.Get("client_id")),
		Redirect:  query.Get("redirect_uri"),
		State:     query.Get("state"),
		Challenge: query.Get("code_challenge"),
	}
	switch {
	case query.Get("response_type") != "code":
		return c, req, refuse("unsupported_response_type", "The application must ask for response_type=code.")
	case query.Get("code_challenge_method") != "S256" || !s256.MatchString(req.Challenge):
		return c, req, refuse("invalid_request", "The application must use PKCE, with code_challenge_method=S256.")
	}
	req.Audience, req.Tenant, err = readResource(query.Get("resource"), site)
	if err != nil {
		return c, req, err
	}
	c, err = s.findClient(r, query.Get("client_id"))
	if err != nil {
		return c, req, err
	}
	req.Name = c.Name
	if req.Redirect == "" && len(c.Redirects) == 1 {
		req.Redirect = c.Redirects[0]
	}
	if s.parseRedirect(req.Redirect) == nil {
		return c, req, s.refuseRedirects(req.Redirect)
	}
	if !c.redirectsTo(req.Redirect) {
		return c, req, errOtherRedirect
	}
	return c, req, nil
}

// repeats reports whether a parameter is given twice, which RFC 6749 §3.1 forbids.
func repeats(parameters url.Values) bool {
	for _, values := range parameters {
		if len(values) > 1 {
			return true
		}
	}
	return false
}

func (s *Server) serveConsent(w http.ResponseWriter, r *http.Request, site page.Site) {
	if !site.ReadForm(w, r) {
		return
	}
	req := new(request)
	_, ok := s.unseal(forConsent, r.PostForm.Get("request"), req)
	switch {
	case !ok:
		s.showError(w, r, site, errTooLate)
	case r.PostForm.Get("decision") == "allow":
		s.sendToProvider(w, r, site, attempt{Request: req})
	case r.PostForm.Get("decision") == "switch":
		s.sendToProvider(w, r, site, attempt{Request: req, anotherAccount: true})
	default:
		req.answer(w, site, "error", "access_denied")
	}
}

// answer sends the browser back to the client. iss tells the client who answers (RFC 9207).
func (req *request) answer(w http.ResponseWriter, site page.Site, name, value string) {
	query := url.Values{name: {value}, "iss": {string(site)}}
	if req.State != "" {
		query.Set("state", req.State)
	}
	separator := "?"
	if strings.Contains(req.Redirect, "?") {
		separator = "&"
	}
	page.Redirect(w, req.Redirect+separator+query.Encode())
}
