# The broker is not trusted, so a login that rests on its word is worth less.
package oxrbac

barred_roles contains "admin" if input.principal.login in {"broker-password", "broker-relay"}

forbidden contains "a login that is relayed to the broker can use plain streams only" if {
	input.principal.login == "broker-relay"
	input.object.type == "stream"
	input.action != "discover"
	protected(data.catalog.streams[input.object.name])
}

protected(stream) if stream.seal != "none"

protected(stream) if stream.require_signatures

protected(stream) if stream.was_protected
