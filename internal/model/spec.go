package model

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// A Spec says what to learn from a stream. Its JSON is a stored format.
type Spec struct {
	Config
	Stream string `json:"stream"`
	// Value and Time name fields. So do By and Context, each of whose values has a model of its own.
	Value   string `json:"value"`
	Time    string `json:"time"`
	By      string `json:"by,omitempty"`
	Context string `json:"context,omitempty"`
	// Where is a condition in SQL.
	Where string `json:"where,omitempty"`
	// Threshold is the score above which there is an alert.
	Threshold float64 `json:"threshold"`
}

// Check says what is wrong with s. It leaves its fields and its condition to the planner.
func (s Spec) Check() error {
	switch {
	case s.Stream == "" || s.Value == "":
		return errors.New("a model needs a stream, and the field whose values it learns")
	case !(s.Threshold > 0 && s.Threshold < 1):
		return errors.New("a threshold is a score, between 0 and 1")
	}
	return s.Config.Check()
}

// The variables of a model's query. Each may differ by object.
const (
	// SinceVariable is the time before which events are left out.
	SinceVariable     = "since"
	ThresholdVariable = "threshold"
)

// Series is the query for the events that a model learns from, as object, context, ts and seen.
func (s Spec) Series() string {
	text := fmt.Sprintf("SELECT %s AS object, %s AS context, %s AS ts, %s AS seen,\n    @stream AS stream, @partition AS `partition`, @offset AS `offset`\n  FROM %s",
		asText(s.By), asText(s.Context), Field(s.Time), Field(s.Value), quoted(s.Stream))
	if s.Where != "" {
		text += "\n  WHERE " + s.Where + "\n" // which may end in a comment
	}
	return text
}

// Query is what deploys one version of a model. Every version's has the same columns.
func (s Spec) Query(name string, version int) string {
	return fmt.Sprintf(`DECLARE :%[1]s TIMESTAMP;
DECLARE :%[2]s DOUBLE DEFAULT %[3]v;
WITH series AS (
  %[4]s),
learned AS (SELECT * FROM series WHERE :%[1]s[object] IS NULL OR ts >= :%[1]s[object])
SELECT IF(misfit, 'drift', 'anomaly') AS kind, '%[5]s' AS model, %[6]d AS version, object, context, ts,
  CAST(seen AS DOUBLE) AS seen, expected, low, high, anomaly_score, detector,
  stream, `+"`partition`, `offset`"+`, evidence, learned, learned_from
FROM DETECT(TABLE learned PARTITION BY (object, context), DESCRIPTOR(ts), DESCRIPTOR(seen), '%[7]s', '%[8]s', '%[9]s')
WHERE anomaly_score > :%[2]s[object] OR misfit`,
		SinceVariable, ThresholdVariable, s.Threshold, s.Series(), name, version, s.Kind, s.Season, cmp.Or(s.OnDrift, Warn))
}

// Band is the query for every event of the series that :object and :context name, with what the model expected of it.
func (s Spec) Band() string {
	return fmt.Sprintf(`DECLARE :%[1]s TIMESTAMP;
DECLARE :object STRING;
DECLARE :context STRING;
WITH series AS (
  %[2]s),
learned AS (SELECT * FROM series
  WHERE COALESCE(object, '') = :object AND COALESCE(context, '') = :context AND (:%[1]s[object] IS NULL OR ts >= :%[1]s[object]))
SELECT ts, CAST(seen AS DOUBLE) AS seen, expected, low, high, anomaly_score
FROM DETECT(TABLE learned, DESCRIPTOR(ts), DESCRIPTOR(seen), '%[3]s', '%[4]s', '%[5]s')`,
		SinceVariable, s.Series(), s.Kind, s.Season, cmp.Or(s.OnDrift, Warn))
}

func asText(field string) string {
	if field == "" {
		return "''"
	}
	return "CAST(" + Field(field) + " AS STRING)"
}

// Field writes a field's name in SQL. Dots lead into an object, and @ begins a part of the record.
func Field(name string) string {
	if part, ok := strings.CutPrefix(name, "@"); ok && strings.Trim(part, "abcdefghijklmnopqrstuvwxyz") == "" {
		return name
	}
	steps := strings.Split(name, ".")
	for i, step := range steps {
		steps[i] = quoted(step)
	}
	return strings.Join(steps, ".")
}

func quoted(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
