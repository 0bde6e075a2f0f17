"""The statements of the convergence chapter, by topic. The registry imports every module here."""
