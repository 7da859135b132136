// Package views tests views and discovery from the outside: the control API, the command and Kafka's clients.
package views
