"""The page, the style and the plots that know no feature."""
