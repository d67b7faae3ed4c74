package codemode

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mcpgateway/mcp-gateway/internal/clip"
	"github.com/mcpgateway/mcp-gateway/internal/typescript"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

const (
	defaultLimit = 20
	maxLimit     = 200
	// Unless a limit is given, ranked results end once they fill defaultBytes, but not before minResults.
	// The right tool is seldom further down, and the model pays for every line.
	defaultBytes = 2 << 10
	minResults   = 5
	// maxSummary is how many bytes of a description a search shows.
	maxSummary = 160
	// A declaration longer than maxCommented loses its comments, which repeat the schema's descriptions.
	maxCommented = 1 << 10
	// maxDeclarations bounds the declarations in mcp_code's description. It is more than most models can read.
	maxDeclarations = 1 << 20
)

func (v *View) search(arguments *wire.Value) []byte {
	if err := checkArguments(SearchTools, arguments); err != nil {
		return errorResult(err)
	}
	limit, given := arguments.Get("limit").Whole().Int()
	if !given {
		limit = defaultLimit
	} else if limit < 1 {
		return errorResult(errors.New(`"limit" must be at least 1`))
	}
	var found []*wire.Value
	query := arguments.Get("query").Text()
	limitBySize := !given && query != ""
	size := 0
	for _, i := range v.rank(query, int(min(limit, maxLimit))) {
		if limitBySize && size >= defaultBytes && len(found) >= minResults {
			break
		}
		tool := wire.Raw(v.tools()[i].Definition)
		description := wire.String(summary(tool.Get("description").Text()))
		item := v.named(i).Set("description", description).Set("annotations", tool.Get("annotations"))
		found = append(found, item)
		size += item.Size()
	}
	return result(wire.Object().Set("tools", wire.Array(found...)), false)
}

// rank returns the positions of the best matches. A tool whose name is exactly the query comes first.
func (v *View) rank(query string, limit int) []int {
	found := v.index().Search(query, limit)
	if exact, ok := v.names().positions[query]; ok {
		found = slices.DeleteFunc(found, func(i int) bool { return i == exact })
		found = slices.Insert(found, 0, exact)
	}
	return found[:min(len(found), limit)]
}

func summary(description string) string {
	return clip.Marked(description, maxSummary, clip.Ellipsis)
}

// named returns an object with the two names of the tool at position i.
func (v *View) named(i int) *wire.Value {
	return wire.Object().Set("name", wire.String(v.tools()[i].Name)).Set("safeName", wire.String(v.names().safe[i]))
}

func (v *View) details(arguments *wire.Value) []byte {
	if err := checkArguments(GetToolDetails, arguments); err != nil {
		return errorResult(err)
	}
	i, err := v.find(arguments.Get("safeName").Text())
	if err != nil {
		return errorResult(err)
	}
	tool := wire.Raw(v.tools()[i].Definition)
	details := v.named(i)
	for _, key := range []string{"description", "inputSchema", "outputSchema"} {
		details.Set(key, tool.Get(key))
	}
	declaration := v.declare(i)
	if len(declaration) > maxCommented {
		declaration = typescript.WithoutComments(declaration)
	}
	return result(details.Set("types", wire.String(typescript.Preamble+typescript.Namespace(declaration))), false)
}

func (v *View) declare(i int) string {
	return typescript.Declare(v.names().safe[i], v.tools()[i].Definition)
}

// declarations returns a TypeScript file that declares the tools, until it has limit bytes.
func (v *View) declarations(limit int) string {
	var members []string
	for i := range v.tools() {
		if limit <= 0 {
			note := fmt.Sprintf("// [cut: %d more tools, which Object.keys(mcp) lists]\n", len(v.tools())-i)
			members = append(members, note)
			break
		}
		members = append(members, v.declare(i))
		limit -= len(members[i])
	}
	return typescript.Preamble + typescript.Namespace(members...)
}
