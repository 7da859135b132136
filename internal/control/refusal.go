package control

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/weirproxy/weir/internal/control/api"
)

// refuse makes an error that is meant for the caller. As everywhere, a remedy
// goes on a second line that begins "hint: ".
func refuse(status int, format string, args ...any) *api.Error {
	message, hint, _ := strings.Cut(fmt.Sprintf(format, args...), "\nhint: ")
	return &api.Error{Status: status, Message: message, Hint: hint}
}

func invalid(format string, args ...any) error { return refuse(http.StatusBadRequest, format, args...) }

func conflict(format string, args ...any) error { return refuse(http.StatusConflict, format, args...) }

// oneLine words an error for a list or a warning.
func oneLine(err error) string { return strings.ReplaceAll(err.Error(), "\nhint: ", "; ") }

// enumerate lists the first few names, and counts the rest with those that are hidden.
func enumerate(names []string, hidden int) string {
	shown := names[:min(len(names), maxNamed)]
	switch more := len(names) - len(shown) + hidden; {
	case more == 0:
		return strings.Join(shown, ", ")
	case len(shown) == 0:
		return fmt.Sprintf("%d that you may not discover", more)
	default:
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), more)
	}
}
