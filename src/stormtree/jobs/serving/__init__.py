"""Answering rows, writing the answers, joining late labels and scoring what was served."""
