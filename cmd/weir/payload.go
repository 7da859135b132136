package main

import (
	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
)

func payloadFlags(*cobra.Command, *api.PayloadSettings) {} // SCAFFOLD

func (r *report) payload(api.PayloadSettings) {} // SCAFFOLD
