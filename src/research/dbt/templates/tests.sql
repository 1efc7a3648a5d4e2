{# The rows for which the condition is false. One that is null passes. #}
{% test tickwell_holds(model, condition) %}
SELECT * FROM {{ model }} WHERE NOT ({{ condition }})
{% endtest %}

{# The values of the key that more than one row has. #}
{% test tickwell_unique(model, key) %}
SELECT {{ key }}, count(*) AS copies FROM {{ model }} GROUP BY ALL HAVING count(*) > 1
{% endtest %}
