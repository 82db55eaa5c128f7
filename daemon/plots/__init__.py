"""Figures for files, emails and reports. The pages draw their own."""
