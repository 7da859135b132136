package main

import (
	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
)

func advertisementFlags(*cobra.Command, *api.AdvertisementSettings) {} // SCAFFOLD

func (r *report) advertised(api.Advertised) {} // SCAFFOLD
