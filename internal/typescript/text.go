package typescript

import (
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgateway/mcp-gateway/internal/clip"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

const (
	maxComment = 4 << 10
	maxDefault = 100
)

// comment returns a line that documents what follows, or "" if there is nothing to say.
func comment(text, indent string) string {
	text = clip.Marked(text, maxComment, "… [cut]")
	text = strings.Join(strings.Fields(text), " ")
	if text == "" {
		return ""
	}
	return indent + "/** " + strings.ReplaceAll(text, "*/", `*\/`) + " */\n"
}

// describe returns the comment for a schema: what helps a caller and is not in its type.
func (c *converter) describe(schema *wire.Value, indent string) string {
	if c.exhausted() {
		return ""
	}
	text := schema.Get("description").Text()
	for _, keyword := range []string{"default", "format"} {
		if value := schema.Get(keyword); value != nil && value.Size() <= maxDefault {
			text += " @" + keyword + " " + value.String()
		}
	}
	c.spend(min(len(text), maxComment))
	return comment(text, indent)
}

var (
	identifier = regexp.MustCompile(`^[A-Za-z_$][\w$]*$`)
	integer    = regexp.MustCompile(`^-?\d+$`)
)

func propertyName(name string) string {
	if identifier.MatchString(name) {
		return name
	}
	return quote(name)
}

// quote escapes the two line breaks that JSON allows in a string, too.
func quote(text string) string {
	quoted := jsontext.Value(wire.String(text).Bytes())
	_ = quoted.Format(jsontext.EscapeForJS(true)) // It is valid.
	return string(quoted)
}

// literal returns the type of one value.
func (c *converter) literal(value *wire.Value) typ {
	const maxSafe = 1<<53 - 1
	if !c.spend(value.Size()) {
		return typ{text: unknown}
	}
	text := value.String()
	n, fits := value.Int()
	switch {
	case value.IsString():
		text = quote(value.Text())
	case value.IsObject():
		text = "{ [key: string]: unknown }"
	case value.IsArray():
		text = "unknown[]"
	case integer.MatchString(text) && (!fits || n > maxSafe || n < -maxSafe):
		text += "n"
	}
	return typ{text: text}
}
