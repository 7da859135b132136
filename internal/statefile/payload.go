package statefile

import (
	"path"
	"strings"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
)

// The settings of a payload depend on each other, so they are tidied and altered as one.

func tidyPayload(p *api.PayloadSettings) {
	p.Format, p.KeyFormat = formatOf(p.Format, p.Schema), formatOf(p.KeyFormat, p.KeySchema)
	if p.Envelope, p.XMLLists = strings.ToLower(p.Envelope), set(p.XMLLists); p.Envelope == api.NoEnvelope {
		p.Envelope = ""
	}
	unstated := payloadOf(*p)
	if unstated.KeyFormat = ""; p.KeyFormat == string(unstated.Keys()) {
		p.KeyFormat = ""
	}
}

func formatOf(stated string, schema *api.Schema) string {
	if stated == "" && schema != nil && len(schema.Files) > 0 {
		byExtension := map[string]catalog.Format{".avsc": catalog.Avro, ".proto": catalog.Protobuf}
		return string(byExtension[strings.ToLower(path.Ext(schema.Files[0].Name))])
	}
	return strings.ToLower(stated)
}

func payloadOf(settings api.PayloadSettings) catalog.Payload {
	p := carry[catalog.Payload](settings)
	p.Lists = settings.XMLLists
	return p
}

// wholePayload states every setting, so that nothing of the present ones stays.
func wholePayload(settings api.PayloadSettings) api.PayloadSettings {
	p := payloadOf(settings)
	settings.Format, settings.KeyFormat = string(p.Values()), string(p.Keys())
	if settings.Envelope == "" {
		settings.Envelope = api.NoEnvelope
	}
	return settings
}
