package clip

import (
	"testing"

	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
)

func TestBytesNeverSplitsACharacter(t *testing.T) {
	const text = "aé😀"
	for limit, want := range []string{"", "a", "a", "aé", "aé", "aé", "aé", text, text} {
		check.Equal(t, "the start", Bytes(text, limit), want)
	}
	check.Equal(t, "a short limit in text that is not UTF-8", Bytes("\x80\x80\x80", 1), "")
}

func TestOnlyTextThatWasCutIsMarked(t *testing.T) {
	check.Equal(t, "bytes that fit", Marked("éé", 4, "!"), "éé")
	check.Equal(t, "too many bytes", Marked("éé", 3, "!"), "é!")
	check.Equal(t, "characters that fit", Characters("ééé", 3), "ééé")
	check.Equal(t, "too many characters", Characters("éééé", 3), "éé…")
}
