"""Build with `python setup.py build_ext --inplace`, where isoforest and Cython are installed."""

from Cython.Build import cythonize
from setuptools import Extension, setup

import isoforest

extension = Extension("alarms", ["alarms.pyx"], include_dirs=[isoforest.get_include()])
setup(ext_modules=cythonize([extension], language_level=3))
