package web

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpgateway/mcp-gateway/gateway/internal/catalog"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/codemode"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/snapshot"
	"github.com/mcpgateway/mcp-gateway/internal/clip"
	"github.com/mcpgateway/mcp-gateway/internal/page"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

const (
	toolsPerPage = 50
	// maxDescription is in characters. A description is written for a model, and may go on for pages.
	maxDescription = 400
)

// toolList is one page of the tools that match a search.
type toolList struct {
	Query, Server, Tenant string
	// Servers are those that the user has any tool of.
	Servers []string
	// Through names the tools that a client lists in code mode, in place of the others.
	Through []string

	Tools                 []tool
	First, Last, Total    int
	Previous, Next, Setup string
}

type tool struct{ Name, Description string }

// serveTools shows what a client of the user's finds on the merged endpoint.
func (v *userVisit) serveTools() {
	if v.servedAtHome() {
		return
	}
	query := v.R.URL.Query()
	list := toolList{
		Query: query.Get("q"), Server: query.Get("server"), Tenant: v.chosenTenant(), Setup: v.urlOf(setupPath, nil),
	}
	viewer := &snapshot.Viewer{Endpoint: v.Endpoint}
	current := v.options.ForListing(v.R.Context(), &viewer.Endpoint)
	if current.CodeMode(&viewer.Endpoint) != codemode.Off {
		for _, e := range current.List(viewer, wire.Tools).Entries() {
			list.Through = append(list.Through, toolOf(e).Name)
		}
	}
	found := list.search(current.View(viewer).List(wire.Tools).Entries())

	lastPage := max(len(found)-1, 0)/toolsPerPage + 1
	number, _ := strconv.Atoi(query.Get("page"))
	number = min(max(number, 1), lastPage)
	list.Total = len(found)
	list.First = (number-1)*toolsPerPage + 1
	list.Last = min(number*toolsPerPage, len(found))
	for _, e := range found[list.First-1 : list.Last] {
		list.Tools = append(list.Tools, toolOf(e))
	}
	pageURL := func(number int) string {
		params := url.Values{"q": {list.Query}, "server": {list.Server}, "page": {strconv.Itoa(number)}}
		return v.urlOf(toolsPath, params)
	}
	if number > 1 {
		list.Previous = pageURL(number - 1)
	}
	if number < lastPage {
		list.Next = pageURL(number + 1)
	}
	v.show(http.StatusOK, toolsPage, "My tools", list)
}

// servedAtHome passes the request on as a tools/list is, since listing a server as the user opens a session or starts
// a process of theirs. Only by public_url can another replica tell which cookies and links are this browser's.
func (v *userVisit) servedAtHome() bool {
	if v.R.Method != http.MethodGet || v.Settings.Config.PublicURL == "" {
		return false
	}
	page.DropOwnHeaders(v.W) // the home's would be added to them, and a browser obeys every policy that it gets
	return v.options.ForwardToHome(v.Exchange)
}

// maxSearchWords bounds the work of one search. Further words are ignored.
const maxSearchWords = 16

// search returns the entries that match, and notes the servers of all.
func (l *toolList) search(entries []*catalog.Entry) (found []*catalog.Entry) {
	words := strings.Fields(strings.ToLower(l.Query))
	words = words[:min(len(words), maxSearchWords)]
	for _, e := range entries {
		l.Servers = append(l.Servers, e.Target.Server)
		if (l.Server == "" || l.Server == e.Target.Server) && e.Mentions(words) {
			found = append(found, e)
		}
	}
	l.Servers = slices.Compact(l.Servers)
	return found
}

func toolOf(e *catalog.Entry) tool {
	definition := wire.Raw(e.Definition())
	description := clip.Characters(definition.Get("description").Text(), maxDescription+1)
	return tool{Name: definition.Get("name").Text(), Description: description}
}
