# A grant may expire, and may hold at certain hours only.
#
# Hours go by the clocks of their zone, so they move with summer time. Hours that
# cross midnight belong to the day on which they begin.
package oxrbac

timely(grant) if {
	not expired(grant)
	not out_of_hours(grant)
}

expired(grant) if time.parse_rfc3339_ns(grant.expires) <= time.now_ns()

# Weir's tools set input.at_any_hour, to learn what will hold again.
out_of_hours(grant) if {
	hours := grant.hours
	not input.at_any_hour
	not within(hours, lower(time.format([time.now_ns(), hours.zone, "Mon"])), time.format([time.now_ns(), hours.zone, "15:04"]))
}

within(hours, day, clock) if {
	begin_on(hours, day)
	hours.from <= clock
	clock < hours.to
}

within(hours, day, clock) if {
	overnight(hours)
	begin_on(hours, day)
	hours.from <= clock
}

within(hours, day, clock) if {
	overnight(hours)
	begin_on(hours, day_before[day])
	clock < hours.to
}

overnight(hours) if hours.to < hours.from

begin_on(hours, day) if day in hours.days

begin_on(hours, _) if count(object.get(hours, "days", [])) == 0

day_before := {"mon": "sun", "tue": "mon", "wed": "tue", "thu": "wed", "fri": "thu", "sat": "fri", "sun": "sat"}
