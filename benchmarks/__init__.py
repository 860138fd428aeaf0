"""Times mmhand beside stock OpenMMLab. ``docs/performance.md`` has the method and the figures."""
